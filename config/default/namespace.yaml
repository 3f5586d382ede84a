apiVersion: v1
kind: Namespace
metadata:
  name: trysail-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    trysail.dev/keep: "true"
  # Uninstalling or pruning leaves the namespace, with whatever else was put in it.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
