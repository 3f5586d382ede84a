# Samples to copy and adapt. They have only been applied to an API server: the test cluster enforces no NetworkPolicy.
# Runs and gateways need theirs in each namespace that has any: kubectl apply -n NAMESPACE -f runs.yaml -f feed.yaml -f gateway.yaml
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- system.yaml
- runs.yaml
- feed.yaml
- gateway.yaml
