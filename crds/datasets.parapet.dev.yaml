---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datasets.parapet.dev
spec:
  group: parapet.dev
  names:
    categories:
    - parapet
    kind: Dataset
    plural: datasets
    singular: dataset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.summary.rows
      name: Rows
      type: integer
    - jsonPath: .status.summary.benign
      name: Benign
      type: integer
    - jsonPath: .status.summary.malicious
      name: Malicious
      type: integer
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
          Labelled HTTP requests, read from files and split for training, validation and
          test.
        properties:
          spec:
            description: The traffic to read and where to keep what is made from it.
            properties:
              activeDeadlineSeconds:
                description: How long each Job may run before the run fails. By default there is no limit.
                format: int32
                maximum: 2147483647
                minimum: 1.0
                nullable: true
                type: integer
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
              backoffLimit:
                description: |-
                  How often a pod that crashed is replaced; 3 by default. Evictions do not count, and an
                  error that would only repeat is not retried.
                format: int64
                maximum: 100.0
                minimum: 0.0
                nullable: true
                type: integer
              cases:
                description: |-
                  Requests whose label a person has checked, as `parapet review` writes them. They are always
                  learned, outrank a source's label, and must be judged rightly to pass the gate.
                items:
                  description: A file of requests, or a folder of such files.
                  properties:
                    columns:
                      description: >-
                        Which column of a table, or key of a JSON log, holds which field. The usual
                        names need none.
                      items:
                        description: The column of a table, or key of a JSON log, that holds one field of a request.
                        properties:
                          column:
                            description: The column's name. Nested keys are joined with dots.
                            maxLength: 256
                            type: string
                          field:
                            description: |-
                              `method`, `url`, `query`, `body`, `headers`, `label`, `attack`, `status`, `time`, `client`,
                              `header:` and a name, or `ignore`.
                            maxLength: 128
                            type: string
                        required:
                        - column
                        - field
                        type: object
                      maxItems: 64
                      type: array
                    label:
                      description: >-
                        The label of every request in the source. Without it, each request must carry
                        its own.
                      enum:
                      - benign
                      - malicious
                      - null
                      nullable: true
                      type: string
                    logFormat:
                      description: "For a log whose layout is not recognised: nginx's `log_format` or Apache's `LogFormat`."
                      maxLength: 4096
                      nullable: true
                      type: string
                    storage:
                      description: How to reach this source, if not as `spec.storage` says.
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
                      description: |-
                        An object, prefix or pattern (`s3://traffic/access*`), an https URL, a path in `volumeClaim`, or
                        `builtin:sample` for synthetic traffic. `parapet run` also takes a local path.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          use s3://, gs://, az:// or https:// without credentials, builtin:sample, or a
                          path
                        rule: >-
                          self.matches(r'^(((s3|gs|az|https)://[\w.-]+(:[0-9]+)?|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?|builtin:sample|(file://)?[^:]+)$')
                    volumeClaim:
                      description: |-
                        A persistent volume claim that holds the path in `url`. It is mounted read-only, and user
                        65532 must be able to read the files. `parapet run` reads the path from its own folder.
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
                  required:
                  - url
                  type: object
                  x-kubernetes-validations:
                  - message: with volumeClaim, url is a path inside the volume, such as logs/access.log
                    rule: "!has(self.volumeClaim) || !self.url.contains(':') && !self.url.contains('..')"
                maxItems: 20
                type: array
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
              keepSecrets:
                description: |-
                  Keep passwords, tokens and session cookies as they are, instead of replacing them with
                  stand-ins of the same shape.
                type: boolean
              keepSuspects:
                description: |-
                  Keep requests that look like attacks in a source that is labelled benign as a whole, instead
                  of setting them aside.
                type: boolean
              labels:
                additionalProperties:
                  type: string
                description: Labels for the pods and for their Job or Deployment.
                maxProperties: 64
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have to run the pods.
                type: object
              priorityClassName:
                description: The pods' priority class.
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use a priority class of your own; those named system- are for the cluster itself
                  rule: "!self.startsWith('system-')"
              refreshAt:
                description: |-
                  The time of day at which to read them again: `03:30` in UTC, or `03:30+01:00`. That is daily,
                  unless `refreshInterval` is longer.
                maxLength: 11
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use hours and minutes, such as "03:30" for UTC or "03:30+01:00"
                  rule: >-
                    self.matches(r'^([01][0-9]|2[0-3]):[0-5][0-9](Z|[+-](0[0-9]|1[0-4]):[0-5][0-9])?$')
              refreshInterval:
                description: |-
                  How often to read the sources again, such as `30m` or `24h`. Only new and changed files are read, and
                  only changed content makes the resources downstream run. By default the sources are read once.
                maxLength: 16
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use hours, minutes or seconds, such as 24h, 1h30m or 90s
                  rule: self.matches(r'^[1-9][0-9]{0,4}[hms]([0-9]{1,2}[ms]){0,2}$')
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
              sampleSize:
                description: |-
                  Of more requests than this with one label, a sample is kept; 100,000 by default. It may hold
                  1 KB for each.
                format: int32
                maximum: 2147483647
                minimum: 1000.0
                nullable: true
                type: integer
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
              shards:
                description: >-
                  How many pods read the files at once; 1 by default. The result is the same for
                  any number.
                format: int64
                maximum: 100.0
                minimum: 1.0
                nullable: true
                type: integer
              sources:
                description: The traffic. The format of each file is recognised from its content.
                items:
                  description: A file of requests, or a folder of such files.
                  properties:
                    columns:
                      description: >-
                        Which column of a table, or key of a JSON log, holds which field. The usual
                        names need none.
                      items:
                        description: The column of a table, or key of a JSON log, that holds one field of a request.
                        properties:
                          column:
                            description: The column's name. Nested keys are joined with dots.
                            maxLength: 256
                            type: string
                          field:
                            description: |-
                              `method`, `url`, `query`, `body`, `headers`, `label`, `attack`, `status`, `time`, `client`,
                              `header:` and a name, or `ignore`.
                            maxLength: 128
                            type: string
                        required:
                        - column
                        - field
                        type: object
                      maxItems: 64
                      type: array
                    label:
                      description: >-
                        The label of every request in the source. Without it, each request must carry
                        its own.
                      enum:
                      - benign
                      - malicious
                      - null
                      nullable: true
                      type: string
                    logFormat:
                      description: "For a log whose layout is not recognised: nginx's `log_format` or Apache's `LogFormat`."
                      maxLength: 4096
                      nullable: true
                      type: string
                    storage:
                      description: How to reach this source, if not as `spec.storage` says.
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
                      description: |-
                        An object, prefix or pattern (`s3://traffic/access*`), an https URL, a path in `volumeClaim`, or
                        `builtin:sample` for synthetic traffic. `parapet run` also takes a local path.
                      maxLength: 1024
                      type: string
                      x-kubernetes-validations:
                      - message: >-
                          use s3://, gs://, az:// or https:// without credentials, builtin:sample, or a
                          path
                        rule: >-
                          self.matches(r'^(((s3|gs|az|https)://[\w.-]+(:[0-9]+)?|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?|builtin:sample|(file://)?[^:]+)$')
                    volumeClaim:
                      description: |-
                        A persistent volume claim that holds the path in `url`. It is mounted read-only, and user
                        65532 must be able to read the files. `parapet run` reads the path from its own folder.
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
                  required:
                  - url
                  type: object
                  x-kubernetes-validations:
                  - message: with volumeClaim, url is a path inside the volume, such as logs/access.log
                    rule: "!has(self.volumeClaim) || !self.url.contains(':') && !self.url.contains('..')"
                maxItems: 100
                minItems: 1
                type: array
              split:
                default:
                  seed: 0
                  test: 0.1
                  validation: 0.1
                description: The shares that are held back from training.
                properties:
                  seed:
                    default: 0
                    description: Decides which requests go where.
                    format: int64
                    minimum: 0.0
                    type: integer
                  test:
                    default: 0.1
                    description: The share on which the quality gate is judged.
                    format: double
                    maximum: 0.45
                    minimum: 0.0
                    type: number
                  validation:
                    default: 0.1
                    description: The share on which the best epoch and the threshold are chosen.
                    format: double
                    maximum: 0.45
                    minimum: 0.01
                    type: number
                type: object
              storage:
                description: Where artifacts are kept. The resources downstream inherit it.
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
                  url:
                    description: "A bucket and an optional prefix: `s3://models/parapet`, `gs://…` or `az://…`."
                    maxLength: 1024
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        use s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH, without
                        credentials
                      rule: >-
                        self.matches(r'^((s3|gs|az)://[\w.-]+|az://[\w-]+@\w+\.(blob|dfs)\.core\.windows\.net)(/[^?#]*)?$')
                required:
                - url
                type: object
              suspend:
                description: >-
                  Stops a run in progress and starts no other. Training resumes from its
                  checkpoint.
                type: boolean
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
              ttlSecondsAfterFinished:
                description: >-
                  Deletes a Job and its pods this long after it ends. By default those of the
                  latest run stay.
                format: int32
                maximum: 2147483647
                minimum: 10.0
                nullable: true
                type: integer
              window:
                description: |-
                  Read only the requests of this last stretch of time, such as `14d` or `36h`. A request
                  whose log gives no time has that of its file.
                maxLength: 6
                nullable: true
                pattern: ^[1-9][0-9]{0,4}[dh]$
                type: string
            required:
            - sources
            - storage
            type: object
            x-kubernetes-validations:
            - message: with refreshAt, leave refreshInterval out or make it at least 24h
              rule: "!has(self.refreshAt) || !has(self.refreshInterval) || duration(self.refreshInterval) >= duration('24h')"
          status:
            default:
              observedGeneration: -1
            description: What the operator has observed.
            nullable: true
            properties:
              artifact:
                description: The latest good result, which the resources downstream use.
                nullable: true
                properties:
                  digest:
                    description: The digest of its manifest, which covers every file.
                    type: string
                  serviceAccountName:
                    description: The service account that the resources downstream inherit.
                    type: string
                  storage:
                    description: The storage settings that the resources downstream inherit.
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
                      url:
                        description: "A bucket and an optional prefix: `s3://models/parapet`, `gs://…` or `az://…`."
                        maxLength: 1024
                        type: string
                    required:
                    - url
                    type: object
                  url:
                    description: Where the artifact is.
                    type: string
                required:
                - digest
                - serviceAccountName
                - storage
                - url
                type: object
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
              observedGeneration:
                default: -1
                description: >-
                  The generation of the spec that this status describes; -1 until the operator
                  has seen it.
                format: int64
                type: integer
              progress:
                description: How far the running worker has come.
                nullable: true
                properties:
                  text:
                    description: "The phase and how much of it is done: `training 40%`."
                    type: string
                  timeLeft:
                    description: An estimate of the time that the phase still needs.
                    nullable: true
                    type: string
                required:
                - text
                type: object
              run:
                description: The latest run.
                nullable: true
                properties:
                  failure:
                    description: Why the run failed, if it did.
                    nullable: true
                    properties:
                      message:
                        description: The cause in full.
                        type: string
                      reason:
                        description: The cause in one word.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  failures:
                    description: How many times in a row it has failed.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  finishedAt:
                    description: When the run ended.
                    format: date-time
                    nullable: true
                    type: string
                  id:
                    description: A digest of the spec and input that the run is for.
                    type: string
                  job:
                    description: The Job of the current step.
                    type: string
                  repeats:
                    description: How many times the run has been repeated, by a refresh or after a failure.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    type: integer
                  reused:
                    description: Whether the result came from the store and was not computed again.
                    type: boolean
                  step:
                    description: "The current step: Lookup, Build, Gate, or for shards Prepare, Generate and Merge."
                    type: string
                required:
                - failures
                - id
                - job
                - repeats
                - reused
                - step
                type: object
              summary:
                description: The figures of the latest result, also of a model that failed its gate.
                nullable: true
                properties:
                  benign:
                    description: Those labelled benign.
                    format: int64
                    minimum: 0.0
                    type: integer
                  cases:
                    default: 0
                    description: Checked requests, which are among those in the training part.
                    format: int64
                    minimum: 0.0
                    type: integer
                  malicious:
                    description: Those labelled malicious.
                    format: int64
                    minimum: 0.0
                    type: integer
                  read:
                    default: 0
                    description: The requests that were read. Past `sampleSize`, the rows are a sample of them.
                    format: int64
                    minimum: 0.0
                    type: integer
                  rows:
                    description: All requests that were kept.
                    format: int64
                    minimum: 0.0
                    type: integer
                  setAside:
                    description: Suspected attacks that were left out of sources labelled benign.
                    format: int64
                    minimum: 0.0
                    type: integer
                  setAsideList:
                    description: Where the first ten thousand of them are listed.
                    nullable: true
                    type: string
                  test:
                    description: Those in the test part.
                    format: int64
                    minimum: 0.0
                    type: integer
                  train:
                    description: Those in the training part.
                    format: int64
                    minimum: 0.0
                    type: integer
                  validation:
                    description: Those in the validation part.
                    format: int64
                    minimum: 0.0
                    type: integer
                  warnings:
                    description: What in the data may spoil a model, and which lines held no request.
                    items:
                      type: string
                    type: array
                required:
                - benign
                - malicious
                - rows
                - setAside
                - test
                - train
                - validation
                type: object
            type: object
        required:
        - spec
        title: Dataset
        type: object
    served: true
    storage: true
    subresources:
      status: {}
