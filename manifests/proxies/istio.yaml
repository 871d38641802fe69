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
  # Only the application's HTTP ports. Any other would get a TCP check, which cannot be answered.
  rules:
    - to: [{operation: {ports: ["8080"]}}]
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
    # Name the paths whose requests stream here, and in the detector's proxies.streamedPaths.
    - applyTo: HTTP_ROUTE
      match:
        context: SIDECAR_INBOUND
        routeConfiguration: {portNumber: 8080}
      patch:
        operation: INSERT_FIRST
        value:
          match: {safe_regex: {regex: '/your-stream/[\w/-]*'}}
          route: {cluster: inbound|8080||, timeout: 0s}
          typed_per_filter_config:
            envoy.filters.http.ext_authz:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
              check_settings: {disable_request_body_buffering: true}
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
