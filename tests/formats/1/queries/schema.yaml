unit: {column: user, max_rows: 3}
columns:
  age: {type: integer, min: 0, max: 100}
  sex: {type: category, values: [M, F]}
  ward: {type: category, values: [z, b, k], nullable: true}
  x: {type: float, min: 0, max: 1}
  pay: {type: float, min: 0, max: 50000, nullable: true}
  income: {type: integer, min: 0, max: 10000000}
  day: {type: date, min: 2024-01-01, max: 2024-03-31}
  seen: {type: datetime, min: 2024-03-29, max: 2024-04-02, timezone: Europe/Oslo}
  town: {type: text}
