# Untested on a cluster: CI only loads the config below and calls the probes' paths.
# Build the image from the Dockerfile, and make the Secret first:
#   kubectl create secret generic outboxd --from-literal=DATABASE_URL=… --from-literal=SMS_SECRET=… \
#     --from-literal=OUTBOXD_TOKEN=…
# Run `outboxd init` from your migration job: the relay needs no right to create tables.
apiVersion: v1
kind: ConfigMap
metadata: {name: outboxd}
data:
  outboxd.yaml: |
    databases:
      shop: {url: "${DATABASE_URL}"}
    routes:
      sms:
        topics: [order.created]
        http: {url: "http://sms/hook", secret: "${SMS_SECRET}"}
    alerts:
      oncall: {alertmanager: {url: "http://alertmanager:9093"}}
    api: {listen: "0.0.0.0:7480", token: "${OUTBOXD_TOKEN}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: outboxd}
spec:
  replicas: 2
  selector:
    matchLabels: {app: outboxd}
  template:
    metadata:
      labels: {app: outboxd}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7480"}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: outboxd}
      containers:
        - name: outboxd
          image: outboxd:0.1.0
          envFrom:
            - secretRef: {name: outboxd}
          ports:
            - {name: api, containerPort: 7480}
          # A restart does not cure a database that is down, so liveness does not ask for one.
          livenessProbe:
            httpGet: {path: /healthz, port: api}
          readinessProbe:
            httpGet: {path: /readyz, port: api}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: config, mountPath: /etc/outboxd, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: outboxd}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata: {name: outboxd}
spec:
  selector: {app: outboxd}
  ports:
    - {name: api, port: 7480, targetPort: api}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: outboxd}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: outboxd}
