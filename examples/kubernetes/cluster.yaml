# Three processes with their checkpoints in S3, and their logs on volumes. docs/deploying.md says how to use this.
apiVersion: v1
kind: Service
metadata:
  name: kernelflow
spec:
  selector: {app: kernelflow}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: kernelflow-peers
spec:
  clusterIP: None
  # No process is ready until all have met.
  publishNotReadyAddresses: true
  selector: {app: kernelflow}
  ports:
    - {name: peer, port: 7400}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kernelflow
spec:
  serviceName: kernelflow-peers
  replicas: 3
  podManagementPolicy: Parallel
  # Processes of different versions or options refuse each other, so they are replaced together.
  updateStrategy: {type: OnDelete}
  selector:
    matchLabels: {app: kernelflow}
  template:
    metadata:
      labels: {app: kernelflow}
    spec:
      # A signal takes a last checkpoint, which needs time if the state is large.
      terminationGracePeriodSeconds: 120
      # Otherwise Kubernetes adds variables of its own that begin with KERNELFLOW_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: kernelflow
          image: kernelflow:0.1.0
          args:
            - monitor
            - --serve=0.0.0.0:8080
            - --events-only
            - --log-format=json
            - --state=s3://example-bucket/kernelflow
            - --output=alerts.csv
            - --hosts=kernelflow-0.kernelflow-peers:7400,kernelflow-1.kernelflow-peers:7400,kernelflow-2.kernelflow-peers:7400
            - --process=$(PROCESS)
            - --connect-timeout=5m
          env:
            - name: PROCESS
              valueFrom:
                fieldRef:
                  fieldPath: metadata.labels['apps.kubernetes.io/pod-index']
          envFrom:
            - secretRef:
                name: kernelflow
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /ping, port: http}
            periodSeconds: 2
            failureThreshold: 180
          # A restore may take long, and holds up only the readiness.
          livenessProbe:
            httpGet: {path: /ping, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: "1", memory: 2Gi}
            # The job refuses new keys before it reaches this.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - {name: temporary, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
