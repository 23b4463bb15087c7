unit:
  column: user
  max_rows: 4
columns:
  item:
    type: category
    values:
    - a
    - b
    - c
  position:
    type: integer
    min: 0
    max: 5
