# A patch by which a Deployment opts in. Put your container's name for `app`, and run:
#   kubectl patch deployment NAME --patch-file opt-in.yaml
spec:
  template:
    spec:
      containers:
        - name: app
          volumeMounts:
            - name: rootscan-watch
              mountPath: /etc/rootscan-watch
      volumes:
        - name: rootscan-watch
          downwardAPI:
            items:
              - path: name
                fieldRef:
                  fieldPath: metadata.name
              - path: namespace
                fieldRef:
                  fieldPath: metadata.namespace
