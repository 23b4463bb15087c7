# TPC-H with the customer as the unit. No bound on a customer's rows or amounts is given.
unit: {column: c_custkey}
tables:
  customer:
    key: c_custkey
    columns:
      c_name: {type: text}
      c_address: {type: text}
      c_nationkey: {type: integer, min: 0, max: 24}
      c_phone: {type: text}
      c_acctbal: {type: float}
      c_mktsegment:
        type: category
        values: [AUTOMOBILE, BUILDING, FURNITURE, HOUSEHOLD, MACHINERY]
      c_comment: {type: text}
  orders:
    key: o_orderkey
    parent: {table: customer, by: o_custkey}
    columns:
      o_orderstatus: {type: category, values: [F, O, P]}
      o_totalprice: {type: float}
      o_orderdate: {type: date, min: 1992-01-01, max: 1998-12-31}
      o_orderpriority:
        type: category
        values: [1-URGENT, 2-HIGH, 3-MEDIUM, 4-NOT SPECIFIED, 5-LOW]
      o_shippriority: {type: integer}
      o_comment: {type: text}
  lineitem:
    parent: {table: orders, by: l_orderkey}
    columns:
      l_partkey: {type: integer}
      l_suppkey: {type: integer}
      l_quantity: {type: float}
      l_extendedprice: {type: float}
      l_discount: {type: float}
      l_tax: {type: float}
      l_returnflag: {type: category, values: [A, N, R]}
      l_linestatus: {type: category, values: [F, O]}
      l_shipdate: {type: date, min: 1992-01-01, max: 1998-12-31}
      l_commitdate: {type: date, min: 1992-01-01, max: 1998-12-31}
      l_receiptdate: {type: date, min: 1992-01-01, max: 1998-12-31}
      l_shipinstruct:
        type: category
        values: [COLLECT COD, DELIVER IN PERSON, NONE, TAKE BACK RETURN]
      l_shipmode: {type: category, values: [AIR, FOB, MAIL, RAIL, REG AIR, SHIP, TRUCK]}
  nation: {public: true}
  region: {public: true}
  part: {public: true}
  supplier: {public: true}
  partsupp: {public: true}
