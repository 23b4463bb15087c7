unit:
  column: user
  max_rows: 4
columns:
  lon:
    type: float
    min: 0
    max: 0.01
  lat:
    type: float
    min: 0
    max: 0.01
  time:
    type: datetime
    min: '2024-01-01'
    max: '2024-01-14'
