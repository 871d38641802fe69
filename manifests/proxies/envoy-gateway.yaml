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
