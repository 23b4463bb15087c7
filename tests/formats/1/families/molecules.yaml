unit:
  column: user
  max_rows: 4
columns:
  source:
    type: integer
    min: 0
    max: 3
  target:
    type: integer
    min: 0
    max: 3
  source_label: &id001
    type: category
    values:
    - C
    - O
  target_label: *id001
