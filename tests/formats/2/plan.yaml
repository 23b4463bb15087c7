dataset: people
epsilon: 0.5
steps:
  - {release: query, sql: "SELECT sex, AVG(age) AS age FROM people GROUP BY sex", share: 2}
  - {release: histogram, by: "age:10", where: "sex = 'F'", out: ages.csv}
