# Lets the agent read the feed of each run in this namespace.
# Apply it where another policy, such as runs.yaml or a default deny, already selects the runs. Where none does it is
# not needed, and applying it isolates them: they then accept no connection but this one.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: trysail-feed
spec:
  podSelector:
    matchExpressions:
    - {key: trysail.dev/task-uid, operator: Exists}
  policyTypes: [Ingress]
  ingress:
  - from:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: trysail-system}
      podSelector:
        matchLabels: {app.kubernetes.io/name: trysail-agent}
    ports:
    # By number: a name would not match where the run is an init container.
    - {port: 7117, protocol: TCP}
