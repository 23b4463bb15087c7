# A made-up clinic. A patient is protected with all their visits and prescriptions.
unit: {column: patient}
tables:
  patients:
    key: patient
    columns:
      age: {type: integer, min: 18, max: 95}
      sex: {type: category, values: [F, M]}
      smoker: {type: category, values: ["no", "yes"]}
      pressure: {type: integer, min: 70, max: 220, label: Systolic blood pressure}
      years: {type: float, min: 0, max: 10, decimals: 2, label: Years of follow-up}
      died: {type: integer, min: 0, max: 1}
  visits:
    key: visit
    columns:
      day: {type: date, min: 2024-01-01, max: 2024-12-31}
      ward: {type: category, values: [general, heart, lungs]}
      cost: {type: float, min: 0, max: 1000, decimals: 2}
  prescriptions:
    parent: {table: visits, by: visit}
    columns:
      drug: {type: category, values: [aspirin, insulin, statin]}
      packs: {type: integer, min: 1, max: 10}
