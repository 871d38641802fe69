# Envoy in front of the application `app`, asking the detector `shop` over HTTP.
static_resources:
  listeners:
    - address:
        socket_address: {address: 0.0.0.0, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: site
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      # Above max_request_bytes, or Envoy answers a body over 1 MiB with 413.
                      request_body_buffer_limit: 35651584
                      routes:
                        # Name the paths whose requests stream here. Their bodies are
                        # not judged. The pattern admits no dot segment and no escape.
                        - match: {safe_regex: {regex: '/your-stream/[\w/-]*'}}
                          route: {cluster: app, timeout: 0s}
                          typed_per_filter_config:
                            envoy.filters.http.ext_authz:
                              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthzPerRoute
                              check_settings: {disable_request_body_buffering: true}
                        # Any other request is held until its body ends, or gets 408 if that stalls.
                        - match: {prefix: /}
                          route: {cluster: app, idle_timeout: 60s}
                http_filters:
                  # While the detector is down, a client must not pass its own verdict on.
                  - name: envoy.filters.http.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                      mutations:
                        request_mutations:
                          - remove: x-parapet-verdict
                          - remove: x-parapet-score
                          - remove: x-parapet-unjudged
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      # Lets requests through while the detector is down or overloaded.
                      failure_mode_allow: true
                      # Keeps repeated headers apart, and bytes that are not UTF-8 as they are.
                      encode_raw_headers: true
                      # Of a larger body the detector gets the start, and its mode decides.
                      with_request_body:
                        max_request_bytes: 33554432
                        allow_partial_message: true
                        pack_as_bytes: true
                      allowed_headers:
                        patterns: [{safe_regex: {regex: .*}}]
                      http_service:
                        server_uri: {uri: detector, cluster: detector, timeout: 5s}
                        path_prefix: /envoy
                        authorization_response:
                          allowed_upstream_headers:
                            patterns: [{prefix: x-parapet-}]
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: app
      type: STRICT_DNS
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: app, port_value: 80}
    - name: detector
      type: STRICT_DNS
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          # Shorter than the detector's two minutes, so that Envoy is the one to close.
          common_http_protocol_options: {idle_timeout: 60s}
          explicit_http_config: {http_protocol_options: {}}
      load_assignment:
        cluster_name: detector
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: shop, port_value: 8081}
