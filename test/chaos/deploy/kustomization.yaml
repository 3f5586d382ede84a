# The default installation, with a standby manager. Both managers reach the API server through the suite's proxy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../../config/default
patches:
- patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: trysail-manager
      namespace: trysail-system
    spec:
      replicas: 2
      template:
        spec:
          containers:
          - name: manager
            env:
            - {name: KUBECONFIG, value: /api-proxy/kubeconfig}
            volumeMounts:
            - {name: api-proxy, mountPath: /api-proxy, readOnly: true}
          volumes:
          - name: api-proxy
            configMap: {name: api-proxy}
