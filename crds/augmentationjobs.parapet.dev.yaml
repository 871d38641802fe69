---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: augmentationjobs.parapet.dev
spec:
  group: parapet.dev
  names:
    categories:
    - parapet
    kind: AugmentationJob
    plural: augmentationjobs
    singular: augmentationjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.summary.generated
      name: Generated
      type: integer
    - jsonPath: .status.summary.bleu
      name: BLEU
      type: number
    - jsonPath: .status.progress.text
      name: Progress
      type: string
    - jsonPath: .status.progress.timeLeft
      name: Left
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
          A Dataset with new requests, generated from its training part, added to that
          part.
        properties:
          spec:
            description: The Dataset to augment, and how.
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
              datasetRef:
                description: The Dataset to augment.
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
              encoder:
                description: >-
                  A pretrained BERT or `RoBERTa` to start both from, as a hub name, a folder or a
                  store URL.
                nullable: true
                type: string
              epochs:
                description: |-
                  Passes over the training part for each of the two. By default, more for little data and
                  fewer for much.
                format: int32
                maximum: 2147483647
                minimum: 1.0
                nullable: true
                type: integer
              giaad:
                description: >-
                  Whether GIAAD makes requests; true by default. Without it there is only
                  grafting.
                nullable: true
                type: boolean
              graft:
                default: {}
                description: Planting attack values in benign requests, beside GIAAD.
                properties:
                  donors:
                    description: |-
                      Where values come from besides the data's own attacks: `builtin` for Parapet's own set, or
                      the URL of labelled requests.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                  pairs:
                    description: |-
                      How many attacks to plant in the training part, each with a harmless twin; 0 turns grafting
                      off. By default 20,000 with donors, and otherwise 20 for each training row, up to 4,000.
                    format: int32
                    maximum: 2147483647
                    minimum: 0.0
                    nullable: true
                    type: integer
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
              nodeSelector:
                additionalProperties:
                  type: string
                description: Labels that a node must have to run the pods.
                type: object
              preset:
                default: Small
                description: The size of the generator and the discriminator.
                enum:
                - Small
                - Paper
                type: string
              priorityClassName:
                description: The pods' priority class.
                maxLength: 253
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: use a priority class of your own; those named system- are for the cluster itself
                  rule: "!self.startsWith('system-')"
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
              seed:
                default: 0
                description: Seeds training and generation.
                format: int32
                maximum: 2147483647
                minimum: 0.0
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
                  How many pods generate at once; 1 by default. The result is the same for any
                  number.
                format: int64
                maximum: 100.0
                minimum: 1.0
                nullable: true
                type: integer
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
            required:
            - datasetRef
            type: object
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
                  bleu:
                    description: How close GIAAD's requests are to their originals, from 0 to 1.
                    format: double
                    type: number
                  generated:
                    description: The new requests.
                    format: int64
                    minimum: 0.0
                    type: integer
                  grafted:
                    description: Those of the new requests that were made by grafting.
                    format: int64
                    minimum: 0.0
                    type: integer
                  rows:
                    description: All requests, original and new.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - bleu
                - generated
                - grafted
                - rows
                type: object
            type: object
        required:
        - spec
        title: AugmentationJob
        type: object
    served: true
    storage: true
    subresources:
      status: {}
