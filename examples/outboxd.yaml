databases:
  shop: {url: "${DATABASE_URL}"}
routes:
  shipping:
    topics: [order.created]
    http:
      url: "http://127.0.0.1:${PORT}/shipping"
      secret: "${WEBHOOK_SECRET}"
      dead_on: [409, 422] # A conflict and a business error; retrying would not help.
