---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: detectordeployments.parapet.dev
spec:
  group: parapet.dev
  names:
    categories:
    - parapet
    kind: DetectorDeployment
    plural: detectordeployments
    shortNames:
    - detector
    singular: detectordeployment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.replicas
      name: Desired
      type: integer
    - jsonPath: .status.readyReplicas
      name: Available
      type: integer
    - jsonPath: .status.serving
      name: Model
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Replicas of a detector behind a Service with the ports api (8080) and check
          (8081).
        properties:
          spec:
            description: The model to serve, and how.
            properties:
              affinity:
                description: Node and pod affinity. Pod affinity is confined to this namespace.
                nullable: true
                properties:
                  nodeAffinity:
                    description: Describes node affinity scheduling rules for the pod.
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node matches the corresponding matchExpressions; the node(s)
                          with the highest sum are the most preferred.
                        items:
                          description: >-
                            An empty preferred scheduling term matches all objects with implicit weight 0
                            (i.e. it's a no-op). A null preferred scheduling term matches no objects (i.e. is
                            also a no-op).
                          properties:
                            preference:
                              description: A node selector term, associated with the corresponding weight.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            weight:
                              description: >-
                                Weight associated with matching the corresponding nodeSelectorTerm, in the
                                range 1-100.
                              format: int32
                              type: integer
                          required:
                          - preference
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to an update), the system may or may not try to eventually evict the pod from
                          its node.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: >-
                                A null or empty node selector term matches no objects. The requirements of them
                                are ANDed. The TopologySelectorTerm type implements a subset of the
                                NodeSelectorTerm.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
                                        type: string
                                      values:
                                        description: >-
                                          An array of string values. If the operator is In or NotIn, the values array
                                          must be non-empty. If the operator is Exists or DoesNotExist, the values array must
                                          be empty. If the operator is Gt or Lt, the values array must have a single
                                          element, which will be interpreted as an integer. This array is replaced during a
                                          strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                              type: object
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                    type: object
                  podAffinity:
                    description: >-
                      Describes pod affinity scheduling rules (e.g. co-locate this pod in the same
                      node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the affinity
                          expressions specified by this field, but it may choose a node that violates one or
                          more of the expressions. The node that is most preferred is the one with the
                          greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling affinity expressions, etc.),
                          compute a sum by iterating through the elements of this field and adding "weight"
                          to the sum if the node has pods which matches the corresponding podAffinityTerm;
                          the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the affinity requirements specified by this field are not met at scheduling
                          time, the pod will not be scheduled onto the node. If the affinity requirements
                          specified by this field cease to be met at some point during pod execution (e.g.
                          due to a pod label update), the system may or may not try to eventually evict the
                          pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                  podAntiAffinity:
                    description: >-
                      Describes pod anti-affinity scheduling rules (e.g. avoid putting this pod in
                      the same node, zone, etc. as some other pod(s)).
                    properties:
                      preferredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          The scheduler will prefer to schedule pods to nodes that satisfy the
                          anti-affinity expressions specified by this field, but it may choose a node that violates
                          one or more of the expressions. The node that is most preferred is the one with
                          the greatest sum of weights, i.e. for each node that meets all of the scheduling
                          requirements (resource request, requiredDuringScheduling anti-affinity expressions,
                          etc.), compute a sum by iterating through the elements of this field and adding
                          "weight" to the sum if the node has pods which matches the corresponding
                          podAffinityTerm; the node(s) with the highest sum are the most preferred.
                        items:
                          description: >-
                            The weights of all of the matched WeightedPodAffinityTerm fields are added
                            per-node to find the most preferred node(s)
                          properties:
                            podAffinityTerm:
                              description: Required. A pod affinity term, associated with the corresponding weight.
                              properties:
                                labelSelector:
                                  description: >-
                                    A label query over a set of resources, in this case pods. If it's null, this
                                    PodAffinityTerm matches with no Pods.
                                  properties:
                                    matchExpressions:
                                      description: >-
                                        matchExpressions is a list of label selector requirements. The requirements are
                                        ANDed.
                                      items:
                                        description: >-
                                          A label selector requirement is a selector that contains values, a key, and an
                                          operator that relates the key and values.
                                        properties:
                                          key:
                                            description: key is the label key that the selector applies to.
                                            type: string
                                          operator:
                                            description: >-
                                              operator represents a key's relationship to a set of values. Valid operators
                                              are In, NotIn, Exists and DoesNotExist.
                                            type: string
                                          values:
                                            description: >-
                                              values is an array of string values. If the operator is In or NotIn, the values
                                              array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                              array must be empty. This array is replaced during a strategic merge patch.
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      description: >-
                                        matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                        matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                        "key", the operator is "In", and the values array contains only "value". The
                                        requirements are ANDed.
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  description: >-
                                    MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                    select the group of existing pods which pods will be taken into consideration for
                                    the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                    labels will be ignored. The default value is empty. The same key is forbidden to
                                    exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                    set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  description: >-
                                    MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                    into consideration. The keys are used to lookup values from the incoming pod
                                    labels, those key-value labels are merged with `labelSelector` as `key notin
                                    (value)` to select the group of existing pods which pods will be taken into
                                    consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                    incoming pod labels will be ignored. The default value is empty. The same key is
                                    forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                    cannot be set when labelSelector isn't set.
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  description: >-
                                    This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                    the pods matching the labelSelector in the specified namespaces, where
                                    co-located is defined as running on a node whose value of the label with key topologyKey
                                    matches that of any node on which any of the selected pods is running. Empty
                                    topologyKey is not allowed.
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            weight:
                              description: >-
                                weight associated with matching the corresponding podAffinityTerm, in the range
                                1-100.
                              format: int32
                              type: integer
                          required:
                          - podAffinityTerm
                          - weight
                          type: object
                        type: array
                      requiredDuringSchedulingIgnoredDuringExecution:
                        description: >-
                          If the anti-affinity requirements specified by this field are not met at
                          scheduling time, the pod will not be scheduled onto the node. If the anti-affinity
                          requirements specified by this field cease to be met at some point during pod
                          execution (e.g. due to a pod label update), the system may or may not try to eventually
                          evict the pod from its node. When there are multiple elements, the lists of nodes
                          corresponding to each podAffinityTerm are intersected, i.e. all terms must be
                          satisfied.
                        items:
                          description: >-
                            Defines a set of pods (namely those matching the labelSelector relative to the
                            given namespace(s)) that this pod should be co-located (affinity) or not
                            co-located (anti-affinity) with, where co-located is defined as running on a node whose
                            value of the label with key <topologyKey> matches that of any node on which a pod
                            of the set of pods is running
                          properties:
                            labelSelector:
                              description: >-
                                A label query over a set of resources, in this case pods. If it's null, this
                                PodAffinityTerm matches with no Pods.
                              properties:
                                matchExpressions:
                                  description: >-
                                    matchExpressions is a list of label selector requirements. The requirements are
                                    ANDed.
                                  items:
                                    description: >-
                                      A label selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          operator represents a key's relationship to a set of values. Valid operators
                                          are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: >-
                                          values is an array of string values. If the operator is In or NotIn, the values
                                          array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                          array must be empty. This array is replaced during a strategic merge patch.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: >-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                    matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                    "key", the operator is "In", and the values array contains only "value". The
                                    requirements are ANDed.
                                  type: object
                              type: object
                            matchLabelKeys:
                              description: >-
                                MatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key in (value)` to
                                select the group of existing pods which pods will be taken into consideration for
                                the incoming pod's pod (anti) affinity. Keys that don't exist in the incoming pod
                                labels will be ignored. The default value is empty. The same key is forbidden to
                                exist in both matchLabelKeys and labelSelector. Also, matchLabelKeys cannot be
                                set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            mismatchLabelKeys:
                              description: >-
                                MismatchLabelKeys is a set of pod label keys to select which pods will be taken
                                into consideration. The keys are used to lookup values from the incoming pod
                                labels, those key-value labels are merged with `labelSelector` as `key notin
                                (value)` to select the group of existing pods which pods will be taken into
                                consideration for the incoming pod's pod (anti) affinity. Keys that don't exist in the
                                incoming pod labels will be ignored. The default value is empty. The same key is
                                forbidden to exist in both mismatchLabelKeys and labelSelector. Also, mismatchLabelKeys
                                cannot be set when labelSelector isn't set.
                              items:
                                type: string
                              type: array
                            topologyKey:
                              description: >-
                                This pod should be co-located (affinity) or not co-located (anti-affinity) with
                                the pods matching the labelSelector in the specified namespaces, where
                                co-located is defined as running on a node whose value of the label with key topologyKey
                                matches that of any node on which any of the selected pods is running. Empty
                                topologyKey is not allowed.
                              type: string
                          required:
                          - topologyKey
                          type: object
                        type: array
                    type: object
                type: object
              annotations:
                additionalProperties:
                  type: string
                description: Annotations for the pods and for their Job or Deployment.
                maxProperties: 64
                type: object
                x-kubernetes-validations:
                - message: remove the AppArmor annotation; pods always run confined
                  rule: self.all(key, !key.startsWith('container.apparmor.'))
              autoscaling:
                description: Adds a horizontal pod autoscaler that sets `replicas` by CPU use.
                nullable: true
                properties:
                  maxReplicas:
                    description: The most pods.
                    format: int32
                    minimum: 1.0
                    type: integer
                  minReplicas:
                    default: 1
                    description: The fewest pods.
                    format: int32
                    minimum: 1.0
                    type: integer
                  targetCpuUtilization:
                    default: 70
                    description: The CPU use to aim for, as a percentage of the pods' CPU request.
                    format: int32
                    minimum: 1.0
                    type: integer
                required:
                - maxReplicas
                type: object
                x-kubernetes-validations:
                - message: raise maxReplicas to at least minReplicas
                  rule: self.minReplicas <= self.maxReplicas
              events:
                description: >-
                  Stores each flagged or unread request, with stand-ins for its secrets, for
                  `parapet review`.
                nullable: true
                properties:
                  storage:
                    description: |-
                      How to reach that folder, best with keys that can only write there. By default, as the
                      model's store is reached.
                    nullable: true
                    properties:
                      caCertificate:
                        description: >-
                          PEM certificates to trust besides the system's, for an endpoint with a private
                          CA.
                        maxLength: 16384
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: paste the certificate as PEM text, from -----BEGIN CERTIFICATE----- on
                          rule: self.matches(r'-----BEGIN CERTIFICATE-----')
                      endpoint:
                        description: "The store's address, if it is not the cloud provider's own: `http://minio:9000`."
                        maxLength: 1024
                        nullable: true
                        type: string
                        x-kubernetes-validations:
                        - message: use http://HOST:PORT or https://HOST:PORT, and put credentials in secretRef
                          rule: self.matches(r'^https?://[^@?#\s]+$')
                      region:
                        description: The bucket's region, for S3.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretRef:
                        description: |-
                          A Secret whose keys are the provider's usual variables, such as `AWS_ACCESS_KEY_ID`.
                          Without it, pods use the cloud identity of their service account.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                              rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                        required:
                        - name
                        type: object
                    type: object
                  url:
                    description: The folder that gets them. The detector must be allowed to write there.
                    maxLength: 1024
                    type: string
                  withAddress:
                    description: Store each client's address too, where the proxy gives it.
                    type: boolean
                required:
                - url
                type: object
              imagePullSecrets:
                description: Secrets for pulling the image.
                items:
                  description: An object in the same namespace.
                  properties:
                    name:
                      description: The object's name.
                      maxLength: 253
                      type: string
                      x-kubernetes-validations:
                      - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                        rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                  required:
                  - name
                  type: object
                maxItems: 16
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Labels for the pods and for their Job or Deployment.
                maxProperties: 64
                type: object
              mode:
                default: Monitor
                description: |-
                  Monitor logs and counts attacks but allows every request. Enforce blocks them. A switch to
                  Monitor reaches the running pods within seconds.
                enum:
                - Monitor
                - Enforce
                type: string
              model:
                description: The model that gives the verdicts.
                properties:
                  digest:
                    description: The digest that the bundle at `url` must have.
                    maxLength: 71
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: "use sha256: and 64 hexadecimal digits, as in a TrainingJob's status.artifact.digest"
                      rule: self.matches(r'^sha256:[0-9a-f]{64}$')
                  trainingJobRef:
                    description: Follows the latest model of this training job that passed its gate.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                          rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  url:
                    description: >-
                      The bundle at this URL, whatever a gate said of it, or `builtin` for the
                      general model.
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        use builtin, or s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH,
                        without credentials
                      rule: >-
                        self.matches(r'^(builtin|((s3|gs|az)://[\w.-]+|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?)$')
                type: object
                x-kubernetes-validations:
                - message: set either trainingJobRef or url
                  rule: has(self.trainingJobRef) != has(self.url)
                - message: set digest only with url; a TrainingJob's model is pinned by itself
                  rule: "!has(self.digest) || has(self.url)"
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have to run the pods.
                type: object
              policy:
                default:
                  limits:
                    maxBodyBytes: 67108864
                    maxDecodingRounds: 16
                    maxDepth: 64
                    maxParameters: 8192
                    maxTextBytes: 262144
                description: >-
                  What is judged and what counts as an attack. A change rolls the pods and
                  retrains nothing.
                properties:
                  exclusions:
                    description: Paths and parameters that are not judged.
                    items:
                      description: "Something that is not judged: all requests under a path, or one parameter of them."
                      properties:
                        host:
                          description: Only on this host, with any port unless one is given. A `*` stands for any text.
                          maxLength: 253
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: give a host without a scheme or a path, as in shop.example or *.shop.example
                            rule: self.matches(r'^([\w*.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$')
                        methods:
                          description: Only for these methods.
                          items:
                            maxLength: 32
                            pattern: ^[A-Z][A-Z-]*$
                            type: string
                          maxItems: 16
                          type: array
                        parameter:
                          description: |-
                            A field of the query or body as a verdict names it, or `header:` or `cookie:` and a name.
                            A `*` stands for any text. Without a parameter, the whole request is excluded.
                          maxLength: 256
                          minLength: 1
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              give one name without a value, as in text, rows.*.html, header:Referer or
                              cookie:prefs
                            rule: >-
                              self.matches(r'^[^=&{}]+$') &&
                              !self.matches(r'^(header|cookie):(\s|$)|^header:.*\s|^(Header|HEADER|Cookie|COOKIE):|^header:[Cc]ookie$')
                        path:
                          description: |-
                            A path, with everything below it: `/editor` covers `/editor/1` but not `/editors`. A `*`
                            stands for any text within one segment, as in `/teams/*/wiki`.
                          maxLength: 512
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write the path as clients send it, with * for a segment that varies, as in
                              /teams/*/wiki; {id}, :id, **, dot segments and regular expressions never match
                            rule: >-
                              self.matches(r'^/[^?#{}<>^|\\\s]*$') &&
                              !self.matches(r'^//|/[:\[]|/\.\.?(/|$)|\.[*+](/|$)|\(\.|\*\*|\$$')
                      required:
                      - path
                      type: object
                    maxItems: 256
                    type: array
                  exemptAddresses:
                    description: >-
                      Addresses or ranges whose requests are not judged, such as those of your own
                      scanners.
                    items:
                      maxLength: 49
                      pattern: ^[0-9A-Fa-f]*[.:][0-9A-Fa-f.:]+(/[0-9]{1,3})?$
                      type: string
                    maxItems: 256
                    type: array
                  limits:
                    default:
                      maxBodyBytes: 67108864
                      maxDecodingRounds: 16
                      maxDepth: 64
                      maxParameters: 8192
                      maxTextBytes: 262144
                    description: How much of one request is read.
                    properties:
                      maxBodyBytes:
                        default: 67108864
                        description: Bytes of a body that holds uploaded files.
                        format: int64
                        minimum: 0.0
                        type: integer
                      maxDecodingRounds:
                        default: 16
                        description: Layers of percent-encoding, HTML entities, base64 and JSON around one value.
                        format: int64
                        minimum: 0.0
                        type: integer
                      maxDepth:
                        default: 64
                        description: Levels of nesting in a JSON or XML document.
                        format: int64
                        minimum: 0.0
                        type: integer
                      maxParameters:
                        default: 8192
                        description: Query, body, cookie and header parameters together.
                        format: int64
                        minimum: 0.0
                        type: integer
                      maxTextBytes:
                        default: 262144
                        description: >-
                          Bytes of text in the URL, headers and body together. Uploaded files do not
                          count.
                        format: int64
                        minimum: 0.0
                        type: integer
                    type: object
                  modes:
                    description: |-
                      Under Enforce, the mode for parts of the site. The rule with the longest path decides, and
                      any doubt gives Enforce.
                    items:
                      description: The mode for one part of a site.
                      properties:
                        host:
                          description: Only on this host, written as in an exclusion.
                          maxLength: 253
                          nullable: true
                          type: string
                          x-kubernetes-validations:
                          - message: give a host without a scheme or a path, as in shop.example or *.shop.example
                            rule: self.matches(r'^([\w*.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$')
                        mode:
                          description: The mode there.
                          enum:
                          - Monitor
                          - Enforce
                          type: string
                        path:
                          default: /
                          description: >-
                            A path with everything below it, written as in an exclusion. By default, every
                            path.
                          maxLength: 512
                          type: string
                          x-kubernetes-validations:
                          - message: >-
                              write the path as clients send it, with * for a segment that varies, as in
                              /teams/*/wiki; {id}, :id, **, dot segments and regular expressions never match
                            rule: >-
                              self.matches(r'^/[^?#{}<>^|\\\s]*$') &&
                              !self.matches(r'^//|/[:\[]|/\.\.?(/|$)|\.[*+](/|$)|\(\.|\*\*|\$$')
                      required:
                      - mode
                      type: object
                    maxItems: 256
                    type: array
                  threshold:
                    description: >-
                      The lowest score that counts as an attack. By default, the one chosen in
                      training.
                    format: double
                    maximum: 1.0
                    minimum: 0.0
                    nullable: true
                    type: number
                type: object
              priorityClassName:
                description: The pods' priority class.
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use a priority class of your own; those named system- are for the cluster itself
                  rule: "!self.startsWith('system-')"
              proxies:
                default: {}
                description: >-
                  What proxies tell the detector, and what they are told of requests that it
                  cannot see whole.
                properties:
                  addressHeader:
                    description: |-
                      A header that your proxy always sets, or adds to, with the client's address, such as
                      `x-forwarded-for`. Its last entry counts. Without one, only Envoy over gRPC gives an address.
                    maxLength: 128
                    minLength: 1
                    nullable: true
                    type: string
                  allowBodyless:
                    description: |-
                      Answer proxies that send no body: Caddy, nginx's `auth_request`, and Envoy over gRPC without
                      `with_request_body`. Attacks in bodies then go unseen.
                    type: boolean
                  allowUnread:
                    description: |-
                      Under Enforce, allow a request that passes a limit or whose body came only in part, if the
                      part that was read is harmless. By default it is blocked.
                    type: boolean
                  streamedPaths:
                    description: |-
                      Paths, with all below them, whose requests stream: the proxy sends no body for them, and only
                      their URL and headers are judged.
                    items:
                      maxLength: 512
                      pattern: ^/
                      type: string
                    maxItems: 64
                    type: array
                type: object
              replicas:
                default: 1
                description: The number of pods. Leave it out of the manifest when an autoscaler sets it.
                format: int32
                minimum: 0.0
                type: integer
              resources:
                description: >-
                  CPU, memory and GPUs for each pod. A limit on `nvidia.com/gpu` selects the CUDA
                  image.
                properties:
                  limits:
                    additionalProperties:
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: The most that each pod may use.
                    type: object
                  requests:
                    additionalProperties:
                      pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      What is reserved for each pod. CPU and memory default to `100m` and `384Mi`, which covers
                      a detector with a Small model and the largest uploads.
                    type: object
                type: object
                x-kubernetes-validations:
                - message: "ask for a GPU under limits: {nvidia.com/gpu: 1}"
                  rule: "!has(self.requests) || !('nvidia.com/gpu' in self.requests) || has(self.limits) && 'nvidia.com/gpu' in self.limits"
              rollback:
                description: >-
                  Goes back to `status.previousModel` at once, and stays there until this is
                  removed.
                type: boolean
              rollout:
                description: |-
                  Has each new model shadow live traffic first, in place of any `shadow`. `rollout: {}` takes
                  the defaults. Without it, a new model serves at once.
                nullable: true
                properties:
                  maxNewlyBlocked:
                    default: 0.001
                    description: The largest fraction of requests that only the new model may flag.
                    format: double
                    type: number
                    x-kubernetes-validations:
                    - message: use a fraction from 0 to 1, such as 0.97 for 97%
                      rule: self >= 0.0 && self <= 1.0
                  maxNewlyPassed:
                    default: 0.01
                    description: The largest fraction of requests that only the old model may flag.
                    format: double
                    type: number
                    x-kubernetes-validations:
                    - message: use a fraction from 0 to 1, such as 0.97 for 97%
                      rule: self >= 0.0 && self <= 1.0
                  minDuration:
                    default: 1h
                    description: The shortest time in shadow, such as `30m` or `24h`.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: use hours, minutes or seconds, such as 24h, 1h30m or 90s
                      rule: self.matches(r'^[1-9][0-9]{0,4}[hms]([0-9]{1,2}[ms]){0,2}$')
                  minRequests:
                    default: 10000
                    description: The fewest requests that it must have scored.
                    format: int32
                    maximum: 2147483647
                    minimum: 1.0
                    type: integer
                type: object
              sampling:
                description: |-
                  Stores a share of the requests, with stand-ins for their secrets, for a Dataset to read.
                  It uses the same storage settings as the model.
                nullable: true
                properties:
                  rate:
                    default: 0.01
                    description: The share of requests to keep.
                    format: double
                    maximum: 1.0
                    minimum: 0.0
                    type: number
                  url:
                    description: |-
                      The folder that gets them, under `passed/` and `flagged/`. The detector must be allowed to
                      write there.
                    maxLength: 1024
                    type: string
                required:
                - url
                type: object
              serviceAccountName:
                description: |-
                  The service account whose cloud identity the pods use; they get no Kubernetes token. It
                  must be on the operator's allow-list. By default, that of the resource this one reads.
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                  rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
              shadow:
                description: |-
                  A candidate that also scores requests. It decides nothing; its disagreements are counted in
                  the metrics. It is read with the same storage settings as the model.
                nullable: true
                properties:
                  digest:
                    description: The digest that the bundle at `url` must have.
                    maxLength: 71
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: "use sha256: and 64 hexadecimal digits, as in a TrainingJob's status.artifact.digest"
                      rule: self.matches(r'^sha256:[0-9a-f]{64}$')
                  trainingJobRef:
                    description: Follows the latest model of this training job that passed its gate.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                          rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  url:
                    description: >-
                      The bundle at this URL, whatever a gate said of it, or `builtin` for the
                      general model.
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        use builtin, or s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH,
                        without credentials
                      rule: >-
                        self.matches(r'^(builtin|((s3|gs|az)://[\w.-]+|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?)$')
                type: object
                x-kubernetes-validations:
                - message: set either trainingJobRef or url
                  rule: has(self.trainingJobRef) != has(self.url)
                - message: set digest only with url; a TrainingJob's model is pinned by itself
                  rule: "!has(self.digest) || has(self.url)"
              storage:
                description: >-
                  How to reach the models' store, best with read-only keys. By default, as the
                  Dataset does.
                nullable: true
                properties:
                  caCertificate:
                    description: >-
                      PEM certificates to trust besides the system's, for an endpoint with a private
                      CA.
                    maxLength: 16384
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: paste the certificate as PEM text, from -----BEGIN CERTIFICATE----- on
                      rule: self.matches(r'-----BEGIN CERTIFICATE-----')
                  endpoint:
                    description: "The store's address, if it is not the cloud provider's own: `http://minio:9000`."
                    maxLength: 1024
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: use http://HOST:PORT or https://HOST:PORT, and put credentials in secretRef
                      rule: self.matches(r'^https?://[^@?#\s]+$')
                  region:
                    description: The bucket's region, for S3.
                    maxLength: 64
                    nullable: true
                    type: string
                  secretRef:
                    description: |-
                      A Secret whose keys are the provider's usual variables, such as `AWS_ACCESS_KEY_ID`.
                      Without it, pods use the cloud identity of their service account.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                          rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                type: object
              suspend:
                description: "Leaves the running pods as they are: no new model, setting or number of replicas applies."
                type: boolean
              tls:
                description: Serves the port `check` over TLS. A renewed Secret is taken up without new pods.
                nullable: true
                properties:
                  clientCaSecretRef:
                    description: >-
                      A Secret with `ca.crt`. Only clients with a certificate that it has signed may
                      then connect.
                    nullable: true
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                          rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                  secretRef:
                    description: A Secret with `tls.crt` and `tls.key`, as cert-manager writes it.
                    properties:
                      name:
                        description: The object's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: name an object in this namespace, in lower-case letters, digits, dashes and dots
                          rule: self.matches(r'^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$')
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
              tolerations:
                description: >-
                  Taints that the pods tolerate. The one for GPUs is added when a GPU is asked
                  for.
                items:
                  description: >-
                    The pod this Toleration is attached to tolerates any taint that matches the
                    triple <key,value,effect> using the matching operator <operator>.
                  properties:
                    effect:
                      description: >-
                        Effect indicates the taint effect to match. Empty means match all taint
                        effects. When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: >-
                        Key is the taint key that the toleration applies to. Empty means match all
                        taint keys. If the key is empty, operator must be Exists; this combination means to
                        match all values and all keys.
                      type: string
                    operator:
                      description: >-
                        Operator represents a key's relationship to the value. Valid operators are
                        Exists and Equal. Defaults to Equal. Exists is equivalent to wildcard for value, so
                        that a pod can tolerate all taints of a particular category.
                      type: string
                    tolerationSeconds:
                      description: >-
                        TolerationSeconds represents the period of time the toleration (which must be
                        of effect NoExecute, otherwise this field is ignored) tolerates the taint. By
                        default, it is not set, which means tolerate the taint forever (do not evict). Zero
                        and negative values will be treated as 0 (evict immediately) by the system.
                      format: int64
                      type: integer
                    value:
                      description: >-
                        Value is the taint value the toleration matches to. If the operator is Exists,
                        the value should be empty, otherwise just a regular string.
                      type: string
                  type: object
                type: array
            required:
            - model
            type: object
            x-kubernetes-validations:
            - message: with model.url, say in spec.storage how to reach it ({} for a cloud identity)
              rule: "!has(self.model.url) || self.model.url == 'builtin' || has(self.storage)"
          status:
            default:
              observedGeneration: -1
            description: What the operator has observed.
            nullable: true
            properties:
              conditions:
                description: "`Ready`, and while it is false either `Reconciling` (under way) or `Stalled` (needs you)."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              model:
                description: The model that the pods are given. It stays until there is another good one.
                nullable: true
                properties:
                  digest:
                    description: The digest that pods insist on.
                    nullable: true
                    type: string
                  image:
                    description: For `builtin`, the image that holds it.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The service account inherited from that job.
                    nullable: true
                    type: string
                  storage:
                    description: The storage settings inherited from that job.
                    nullable: true
                    properties:
                      caCertificate:
                        description: >-
                          PEM certificates to trust besides the system's, for an endpoint with a private
                          CA.
                        maxLength: 16384
                        nullable: true
                        type: string
                      endpoint:
                        description: "The store's address, if it is not the cloud provider's own: `http://minio:9000`."
                        maxLength: 1024
                        nullable: true
                        type: string
                      region:
                        description: The bucket's region, for S3.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretRef:
                        description: |-
                          A Secret whose keys are the provider's usual variables, such as `AWS_ACCESS_KEY_ID`.
                          Without it, pods use the cloud identity of their service account.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  trainingJob:
                    description: The training job that made it.
                    nullable: true
                    type: string
                  url:
                    description: Where the bundle is.
                    type: string
                required:
                - url
                type: object
              observedGeneration:
                default: -1
                description: >-
                  The generation of the spec that this status describes; -1 until the operator
                  has seen it.
                format: int64
                type: integer
              previousModel:
                description: The model that served before it, which `spec.rollback` goes back to.
                nullable: true
                properties:
                  digest:
                    description: The digest that pods insist on.
                    nullable: true
                    type: string
                  image:
                    description: For `builtin`, the image that holds it.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The service account inherited from that job.
                    nullable: true
                    type: string
                  storage:
                    description: The storage settings inherited from that job.
                    nullable: true
                    properties:
                      caCertificate:
                        description: >-
                          PEM certificates to trust besides the system's, for an endpoint with a private
                          CA.
                        maxLength: 16384
                        nullable: true
                        type: string
                      endpoint:
                        description: "The store's address, if it is not the cloud provider's own: `http://minio:9000`."
                        maxLength: 1024
                        nullable: true
                        type: string
                      region:
                        description: The bucket's region, for S3.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretRef:
                        description: |-
                          A Secret whose keys are the provider's usual variables, such as `AWS_ACCESS_KEY_ID`.
                          Without it, pods use the cloud identity of their service account.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  trainingJob:
                    description: The training job that made it.
                    nullable: true
                    type: string
                  url:
                    description: Where the bundle is.
                    type: string
                required:
                - url
                type: object
              readyReplicas:
                default: 0
                description: The pods that take traffic.
                format: int32
                type: integer
              replicas:
                default: 0
                description: The pods that exist.
                format: int32
                type: integer
              rollout:
                description: How far a new model has come in shadow.
                nullable: true
                properties:
                  candidate:
                    default: ""
                    description: >-
                      The digest or URL of the new model, which the annotation `parapet.dev/approve`
                      may name.
                    type: string
                  countedAt:
                    description: When the counts last grew.
                    format: date-time
                    nullable: true
                    type: string
                  newlyBlocked:
                    default: 0
                    description: Those that only the new model flagged.
                    format: int64
                    minimum: 0.0
                    type: integer
                  newlyPassed:
                    default: 0
                    description: Those that only the old model flagged.
                    format: int64
                    minimum: 0.0
                    type: integer
                  pods:
                    additionalProperties:
                      description: What a detector has counted since it started.
                      properties:
                        newlyBlocked:
                          default: 0
                          description: Those that only the new model flagged.
                          format: int64
                          minimum: 0.0
                          type: integer
                        newlyPassed:
                          default: 0
                          description: Those that only the old model flagged.
                          format: int64
                          minimum: 0.0
                          type: integer
                        process:
                          description: Differs after a restart, when the counts begin again.
                          type: string
                        requests:
                          default: 0
                          description: The requests that both models have scored.
                          format: int64
                          minimum: 0.0
                          type: integer
                      required:
                      - process
                      type: object
                    description: What each pod last reported. Only what it has counted since is added.
                    type: object
                  requests:
                    default: 0
                    description: The requests that both models have scored.
                    format: int64
                    minimum: 0.0
                    type: integer
                  since:
                    description: When the first pod had it in shadow.
                    format: date-time
                    nullable: true
                    type: string
                  stage:
                    default: Shadowing
                    description: Shadowing, or Held for a person to decide.
                    type: string
                type: object
              selector:
                description: The pods' label selector, for autoscalers.
                type: string
              service:
                description: "The Service's name: the resource's own, unless that is not a valid name for a Service."
                type: string
              serving:
                description: That model's digest, or its URL where no digest is given.
                type: string
              shadow:
                description: The model that runs in shadow.
                nullable: true
                properties:
                  digest:
                    description: The digest that pods insist on.
                    nullable: true
                    type: string
                  image:
                    description: For `builtin`, the image that holds it.
                    nullable: true
                    type: string
                  serviceAccountName:
                    description: The service account inherited from that job.
                    nullable: true
                    type: string
                  storage:
                    description: The storage settings inherited from that job.
                    nullable: true
                    properties:
                      caCertificate:
                        description: >-
                          PEM certificates to trust besides the system's, for an endpoint with a private
                          CA.
                        maxLength: 16384
                        nullable: true
                        type: string
                      endpoint:
                        description: "The store's address, if it is not the cloud provider's own: `http://minio:9000`."
                        maxLength: 1024
                        nullable: true
                        type: string
                      region:
                        description: The bucket's region, for S3.
                        maxLength: 64
                        nullable: true
                        type: string
                      secretRef:
                        description: |-
                          A Secret whose keys are the provider's usual variables, such as `AWS_ACCESS_KEY_ID`.
                          Without it, pods use the cloud identity of their service account.
                        nullable: true
                        properties:
                          name:
                            description: The object's name.
                            maxLength: 253
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                  trainingJob:
                    description: The training job that made it.
                    nullable: true
                    type: string
                  url:
                    description: Where the bundle is.
                    type: string
                required:
                - url
                type: object
            type: object
        required:
        - spec
        title: DetectorDeployment
        type: object
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
