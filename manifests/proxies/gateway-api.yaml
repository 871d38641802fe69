# A route that asks the detector `shop` about each request. The filter is in Gateway API's
# experimental channel, and always refuses requests while the detector is down.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: site
spec:
  parentRefs:
    - name: gateway
  rules:
    # Name the paths whose requests stream here, and in the detector's proxies.streamedPaths.
    - matches: [{path: {type: PathPrefix, value: /your-stream}}]
      filters:
        - type: ExternalAuth
          externalAuth: {protocol: GRPC, backendRef: {name: shop, port: 8081}, grpc: {}}
      backendRefs:
        - {name: app, port: 80}
    - filters:
        - type: ExternalAuth
          externalAuth:
            protocol: GRPC
            backendRef: {name: shop, port: 8081}
            # With no list of allowed headers, all are sent.
            grpc: {}
            forwardBody: {maxSize: 65535}
      backendRefs:
        - {name: app, port: 80}
