dataset: visits
epsilon: 4
steps:
- release: patterns
  kind: itemsets
  item: item
  top: 3
