      # Add this to the end of envoy-grpc.yaml or envoy-http.yaml, for a detector with `tls`.
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          sni: shop
          common_tls_context:
            validation_context:
              trusted_ca: {filename: /etc/envoy/parapet/ca.crt}
              match_typed_subject_alt_names: [{san_type: DNS, matcher: {exact: shop}}]
            # For a detector with `tls.clientCaSecretRef`.
            tls_certificates:
              - certificate_chain: {filename: /etc/envoy/parapet/tls.crt}
                private_key: {filename: /etc/envoy/parapet/tls.key}
