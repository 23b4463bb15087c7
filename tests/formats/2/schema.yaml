unit: row
columns:
  age: {type: integer, min: 0, max: 100}
  sex: {type: category, values: [F, M]}
