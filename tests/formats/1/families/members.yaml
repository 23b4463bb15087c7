unit:
  node:
  - a
  - b
columns:
  a:
    type: integer
    min: 0
    max: 11
  b:
    type: integer
    min: 0
    max: 11
