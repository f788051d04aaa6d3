apiVersion: v1
kind: Namespace
metadata: { name: hello-system }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: hello, namespace: hello-system }
spec:
  selector:
    matchLabels: { app: hello }
  template:
    metadata:
      labels: { app: hello }
    spec:
      serviceAccountName: hello
      containers:
        - name: manager
          image: stand-in.invalid/hello:1.0.0
          # The sandbox runs no images. These make its stand-in act as the operator of Greetings.
          env:
            - { name: STAND_IN_API_VERSION, value: hello.example.com/v1 }
            - { name: STAND_IN_KIND, value: Greeting }
