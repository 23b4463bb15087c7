unit: row
columns:
  age:
    type: integer
    min: 0
    max: 7
  sex:
    type: category
    values:
    - F
    - M
  ward:
    type: category
    values:
    - p
    - q
  x:
    type: float
    min: 0
    max: 1
  y:
    type: float
    min: 0
    max: 1
  day:
    type: date
    min: '2024-01-01'
    max: '2024-01-14'
  town:
    type: text
