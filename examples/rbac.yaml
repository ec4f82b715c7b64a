# All that the hub needs of a cluster. For another namespace, change `default` in the last binding, and apply
# with `kubectl apply -n NAMESPACE -f examples/rbac.yaml`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: trainhub}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: trainhub}
rules:
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/exec, pods/portforward], verbs: [get, create]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: trainhub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: trainhub}
subjects: [{kind: ServiceAccount, name: trainhub}]
---
# To count the GPUs that are really free, it reads the nodes and every tenant's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: trainhub}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: trainhub}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: trainhub}
subjects: [{kind: ServiceAccount, name: trainhub, namespace: default}]
