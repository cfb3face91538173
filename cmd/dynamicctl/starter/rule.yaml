apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: greeting
spec:
  # The kind that users create. With a schema, dynamicctl installs its CRD.
  parent:
    apiVersion: example.com/v1
    kind: Greeting
    schema:
      type: object
      properties:
        message: {type: string, default: Hello}
        names:
          type: array
          items: {type: string}

  # What each Greeting gets. ${ … } is jq, and "." is the Greeting.
  children:
    - id: cards
      apiVersion: v1
      kind: ConfigMap
      from: .spec.names[]? # one child for each name, which is $item
      template:
        metadata:
          name: ${.metadata.name}-${$item | dnslabel}
        data:
          text: ${.spec.message}, ${$item}!

  # What the Greeting reports, beside a Ready condition. $cards is the live children.
  status:
    cards: ${$cards | length}
