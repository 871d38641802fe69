# Envoy Gateway asks the detector `shop` about each request of the HTTPRoute `site`.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: parapet
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: site}
  extAuth:
    # Over gRPC, all headers are sent.
    grpc:
      backendRefs:
        - {name: shop, port: 8081}
    # Envoy Gateway answers a larger body with 413 in either mode.
    bodyToExtAuth:
      maxRequestBytes: 33554432
    # Lets requests through while the detector is down or overloaded.
    failOpen: true
---
# Put the paths whose requests stream in an HTTPRoute named `streams`, and in the detector's
# proxies.streamedPaths. Their bodies are not judged.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata:
  name: parapet-streams
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: HTTPRoute, name: streams}
  extAuth:
    grpc:
      backendRefs:
        - {name: shop, port: 8081}
    failOpen: true
---
# Without this, Envoy replaces every byte of a body that is not UTF-8, which spoils compressed bodies
# and uploads for the detector. It needs extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's own
# settings. The name is that of the listener: NAMESPACE/GATEWAY/LISTENER.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: EnvoyPatchPolicy
metadata:
  name: parapet
spec:
  targetRef: {group: gateway.networking.k8s.io, kind: Gateway, name: gateway}
  type: JSONPatch
  jsonPatches:
    - type: type.googleapis.com/envoy.config.listener.v3.Listener
      name: default/gateway/http
      operation:
        op: add
        jsonPath: ..http_filters[*].typed_config.with_request_body
        path: /pack_as_bytes
        value: true
---
# While the detector is down, a client must not pass its own verdict on. If the Gateway has a
# ClientTrafficPolicy already, add these headers to that one.
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata:
  name: parapet
spec:
  targetRefs:
    - {group: gateway.networking.k8s.io, kind: Gateway, name: gateway}
  headers:
    earlyRequestHeaders:
      remove: [x-parapet-verdict, x-parapet-score, x-parapet-unjudged]
