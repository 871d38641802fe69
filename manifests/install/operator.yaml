# Generated from the chart by scripts/generate.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: parapet-operator
  namespace: "parapet-system"
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parapet-operator
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
rules:
  - apiGroups: [parapet.dev]
    resources: [datasets, augmentationjobs, trainingjobs, detectordeployments]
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
kind: ClusterRole
metadata:
  name: parapet-view
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [parapet.dev]
    resources: [datasets, augmentationjobs, trainingjobs, detectordeployments]
    verbs: [get, list, watch]
---
# Whoever may edit these resources can run pods with the namespace's Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: parapet-edit
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [parapet.dev]
    resources: [datasets, augmentationjobs, trainingjobs, detectordeployments]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [parapet.dev]
    resources: [detectordeployments/scale]
    verbs: [get, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: parapet-operator
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: parapet-operator
subjects:
  - kind: ServiceAccount
    name: parapet-operator
    namespace: "parapet-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: parapet-leader
  namespace: "parapet-system"
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [parapet]
    verbs: [get, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: parapet-leader
  namespace: "parapet-system"
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: parapet-leader
subjects:
  - kind: ServiceAccount
    name: parapet-operator
    namespace: "parapet-system"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: parapet-operator
  namespace: "parapet-system"
  labels:
    app.kubernetes.io/name: parapet
    app.kubernetes.io/instance: "parapet"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: parapet
      app.kubernetes.io/instance: "parapet"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: parapet
        app.kubernetes.io/name: parapet
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
    spec:
      serviceAccountName: parapet-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: parapet:0.1.0
          imagePullPolicy: IfNotPresent
          args:
            - operator
            - --listen=0.0.0.0:8080
            - --lease=parapet
            - --image-pull-policy=IfNotPresent
            - --allow-service-account=default
          env:
            - name: PARAPET_IMAGE
              value: parapet:0.1.0
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # The default, a thread for each of the node's cores, would only cost memory.
            - {name: TOKIO_WORKER_THREADS, value: "2"}
            # Huge pages would triple a heap as small as this one.
            - {name: MIMALLOC_ALLOW_THP, value: "0"}
            # Gives back at once what listing all resources has used.
            - {name: MIMALLOC_PURGE_DELAY, value: "0"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
