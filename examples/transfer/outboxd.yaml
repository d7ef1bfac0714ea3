databases:
  wallet: {url: "sqlite:${WALLET_FILE}"}
  fund: {url: "sqlite:${FUND_FILE}"}
routes:
  credit:
    from: wallet
    topics: [transfer.debited]
    sql:
      database: fund
      statements:
        - run: UPDATE account SET cents = cents + :cents WHERE user_id = :user_id
          expect_rows: 1
