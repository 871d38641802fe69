apiVersion: v1
kind: ServiceAccount
metadata: {{- include "parapet.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "parapet.roleKind" . }}
metadata: {{- include "parapet.roleMetadata" (list . "operator") | nindent 2 }}
rules:
  - apiGroups: [parapet.dev]
    resources: {{ include "parapet.resources" . }}
    verbs: [get, list, watch]
  - apiGroups: [parapet.dev]
    resources: [datasets/status, augmentationjobs/status, trainingjobs/status, detectordeployments/status]
    verbs: [update, patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch, create, patch, delete]
  # Only an Event tells why a Job's pod was refused.
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list, watch]
  # An annotation on its pods stops a detector from blocking, without waiting for new ones.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "parapet.roleKind" . }}Binding
metadata: {{- include "parapet.roleMetadata" (list . "operator") | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ include "parapet.roleKind" . }}
  name: {{ include "parapet.name" . }}-operator
subjects: {{- include "parapet.subjects" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "parapet.name" . }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "parapet.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "parapet.name" . }}]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "parapet.name" . }}-leader
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "parapet.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "parapet.name" . }}-leader
subjects: {{- include "parapet.subjects" . | nindent 2 }}
