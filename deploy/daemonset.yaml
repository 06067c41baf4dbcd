# Watches the memory of the pods that opt in, on each node; see docs/guides/fleet.md.
apiVersion: v1
kind: Namespace
metadata:
  name: rootscan
  labels:
    # For hostPID and the capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rootscan
  namespace: rootscan
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rootscan
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rootscan
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/arch: amd64
        kubernetes.io/os: linux
      containers:
        - name: rootscan
          # Where you have pushed the image of `make image`.
          image: registry.example/rootscan:0.1.0
          args:
            - watch
            - --marked=/etc/rootscan-watch/name
            - --every=10min
            - --stagger
            # The node's budget: one pause, all pauses together, and memory.
            - --max-pause=500ms
            - --pause-budget=0.1%
            - --max-memory=1900M
            - --prometheus=/metrics/rootscan.prom
          resources:
            requests:
              cpu: 50m
              memory: 2Gi
            # No limit on CPU: a throttled tracer would prolong its pause.
            limits:
              memory: 2Gi
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The usual profiles allow no tracing across pods.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYS_NICE, SETUID, SETGID, KILL]
          volumeMounts:
            - name: metrics
              mountPath: /metrics
        # So that what has privilege does not listen.
        - name: exporter
          image: quay.io/prometheus/node-exporter:v1.5.0
          args:
            - --collector.disable-defaults
            - --collector.textfile
            - --collector.textfile.directory=/metrics
            - --web.disable-exporter-metrics
          ports:
            - name: metrics
              containerPort: 9100
          resources:
            requests:
              cpu: 5m
              memory: 32Mi
            limits:
              memory: 64Mi
          securityContext:
            # Not 65534, which is the analyser's.
            runAsUser: 65533
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: metrics
              mountPath: /metrics
              readOnly: true
      volumes:
        - name: metrics
          emptyDir:
            medium: Memory
            sizeLimit: 16Mi
