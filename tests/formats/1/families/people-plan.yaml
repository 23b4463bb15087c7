dataset: people
epsilon: 4
steps:
- release: query
  sql: SELECT sex, COUNT(*) FROM people GROUP BY sex
  share: 2
- release: histogram
  by:
  - age:4
  - sex
  whole: true
  where: age > 2
- release: spatial
  x: x
  y: y
  resolution: 4
  epsilon: 0.5
- release: series
  time: day
  every: week
- release: synthetic
  columns:
  - age
  - sex
  rows: 5
  method: independent
- release: value
  target: sex
  validation: validation.csv
  by: ward
