version: v2
modules:
  - path: protos
lint:
  use:
    - STANDARD
  except:
    # The AIPs have standard methods return the resource itself.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use:
    - FILE
