# Every setting is in `man outboxd.yaml`. ${NAME} reads the environment, which the service takes from
# /etc/outboxd/environment. After editing this file:
#
#   sudo -u outboxd outboxd init --config /etc/outboxd/outboxd.yaml
#   sudo systemctl enable --now outboxd

databases:
  # Or postgresql://user:password@host/db, or mysql://user:password@host/db
  main: {url: "sqlite:/var/lib/outboxd/outbox.db"}

# routes:
#   sms:
#     topics: [order.created]
#     http: {url: "https://sms.internal/hook", secret: "${SMS_SECRET}"}

# alerts:
#   oncall: {webhook: {url: "https://ops.internal/alerts"}}

# api: {listen: "127.0.0.1:7480", token: "${OUTBOXD_TOKEN}"}
