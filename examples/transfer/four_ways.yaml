databases:
  wallet: {url: "${WALLET_URL}"}
  fund: {url: "${FUND_URL}"}
api: {listen: "${OUTBOXD_LISTEN}", token: "${OUTBOXD_TOKEN}"}

x-debit: &debit
  run: UPDATE wallet SET cents = cents - :cents WHERE user_id = :user_id AND cents >= :cents
  expect_rows: 1
x-credit: &credit
  run: UPDATE account SET cents = cents + :cents WHERE user_id = :user_id
  expect_rows: 1

# Two-phase commit: outboxd runs both statements.
transactions:
  database: wallet
  define:
    transfer:
      - {database: wallet, statements: [*debit]}
      - {database: fund, statements: [*credit]}

# Half messages are kept in the fund's database, and the wallet's says whether their debits committed.
half:
  database: fund
  checks:
    debits: {database: wallet}

# The credit, for the message table in the wallet's database and for the half messages in the fund's.
routes:
  credit:
    from: [wallet, fund]
    topics: [transfer.debited]
    sql: {database: fund, statements: [*credit]}
