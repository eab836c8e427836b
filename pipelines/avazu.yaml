# Avazu's mobile advertising logs: an hour stamp, and categories of which many look like numbers.
label: click
keep: [id]
features:
  - {kind: cyclic, columns: [hour], format: "%y%m%d%H"}
  - kind: hash
    columns: [C1, banner_pos, site_category, app_category, device_type, device_conn_type, C15, C16, C18]
    size: 1024
  - kind: hash
    columns: [site_id, site_domain, app_id, app_domain, device_model, C14, C17, C19, C20, C21]
    size: 65536
  - {kind: hash, columns: [device_id, device_ip], size: 1048576}
  - kind: cross
    name: placement
    of:
      - {column: site_id, categorical: true}
      - {column: app_id, categorical: true}
      - {column: banner_pos, categorical: true}
