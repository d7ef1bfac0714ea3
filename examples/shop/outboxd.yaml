databases:
  shop: {url: "sqlite:${SHOP_FILE}"}
routes:
  sms:
    topics: [order.created]
    http: {url: "${SMS_URL}"}
  logistics:
    topics: [order.*]
    http: {url: "${LOGISTICS_URL}"}
    retry: {backoff: [200ms]} # The default begins with a minute, which is long for a demo.
