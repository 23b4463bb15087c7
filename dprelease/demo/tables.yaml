title: Adults in the 1994 US census
tables:
  age_sex: {by: ["age:17,25,45,65,90", sex]}
  income_sex: {by: [income, sex]}
  education_income: {by: [education, income]}
