# The pods of the application `app` ask the authorizer of istio-mesh.yaml about each request.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata:
  name: parapet
spec:
  selector:
    matchLabels: {app: app}
  action: CUSTOM
  provider: {name: parapet}
  rules: [{}]
---
# While the detector is down, a client must not pass its own verdict on.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: parapet
spec:
  workloadSelector:
    labels: {app: app}
  configPatches:
    - applyTo: HTTP_FILTER
      match:
        context: SIDECAR_INBOUND
        listener:
          filterChain:
            filter: {name: envoy.filters.network.http_connection_manager}
      patch:
        operation: INSERT_FIRST
        value:
          name: envoy.filters.http.header_mutation
          typed_config:
            "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
            mutations:
              request_mutations:
                - remove: x-parapet-verdict
                - remove: x-parapet-score
                - remove: x-parapet-unjudged
---
# Istio takes a port's protocol from its Service, and the detector's own Service says HTTP/1.
apiVersion: v1
kind: Service
metadata:
  name: parapet-grpc
spec:
  selector:
    app.kubernetes.io/component: detector
    parapet.dev/name: shop
  ports:
    - {name: grpc, port: 8081, targetPort: check, appProtocol: grpc}
