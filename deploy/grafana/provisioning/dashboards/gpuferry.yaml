apiVersion: 1
providers:
  - name: gpuferry
    folder: gpuferry
    type: file
    options:
      path: /usr/share/gpuferry/grafana/dashboards
