version: v2
managed:
  enabled: true
  override:
    - file_option: go_package
      path: bobbin/v1
      value: github.com/bobbin/bobbin/api/pb;pb
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/bobbin/bobbin
  - local: [go, tool, protoc-gen-connect-go]
    out: .
    opt: module=github.com/bobbin/bobbin
