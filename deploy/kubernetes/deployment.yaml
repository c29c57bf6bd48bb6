apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluice
spec:
  replicas: 3
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # a Service named api would otherwise set API_PORT
      terminationGracePeriodSeconds: 40 # the pause below, SHUTDOWN_GRACE_MS, and some to spare
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: sluice
          ports:
            - {name: http, containerPort: 3000}
          env:
            - {name: PUBLIC_URL, value: "http://sluice-settle:3000"}
            - {name: GOMEMLIMIT, value: 800MiB}
          envFrom:
            - secretRef: {name: sluice} # REDIS_URL, and API_TOKEN if you choose your own
          startupProbe:
            httpGet: {path: /health/live, port: http}
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5} # until the Service has stopped sending requests here
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # for input piped to gateway restore or publish
      volumes:
        - {name: tmp, emptyDir: {}}
