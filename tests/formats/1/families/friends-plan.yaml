dataset: friends
epsilon: 4
steps:
- release: graph
  method: dk1
- release: graph-statistic
  statistic: edges
