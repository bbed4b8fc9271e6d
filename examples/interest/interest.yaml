# Posts a month's interest to each account in credit, and writes the payment file with its control totals.
#   sprag run setup.yaml db=sqlite:bank.db
#   sprag run interest.yaml db=sqlite:bank.db day=2026-01-31 payments=payments.txt
name: interest
params:
  db: text
  day: date
  payments: path
steps:
  - name: post
    read:
      driving_query:
        url: ${db}
        keys: SELECT id FROM account WHERE balance > 0
        details: SELECT id, holder, balance, rate FROM account WHERE id = :id
    transform:
      - set: {interest: "round(balance * rate / 12, 2)"}
      - filter: interest > 0
    commit: {rows: 1000}
    write:
      # The sum is made here: SQLite would add in floating point.
      - select: [id, balance + interest AS balance]
        sql: {url: "${db}", table: account, mode: update}
      - totals: {count: count(*), amount: sum(interest)}
        select: ["'payment' AS record_type", id, holder, interest]
        flat_file:
          path: ${payments}
          layout:
            records:
              by: kind
              header:
                when: H
                layout:
                  fixed:
                    kind: {width: 1}
                    day: {width: 8, type: date, format: "%Y%m%d", value: "${day}"}
                    count: {width: 8, type: int, zeros: true, from: totals.count}
              details:
                payment:
                  when: D
                  layout:
                    fixed:
                      kind: {width: 1}
                      id: {width: 10, type: bigint, zeros: true}
                      holder: {width: 24}
                      interest: {width: 11, type: "decimal(11,2)", stored: implied, zeros: true}
              trailer:
                when: T
                layout:
                  fixed:
                    kind: {width: 1}
                    count: {width: 8, type: int, zeros: true, from: totals.count}
                    amount: {width: 15, type: "decimal(15,2)", stored: implied, zeros: true, from: totals.amount}
