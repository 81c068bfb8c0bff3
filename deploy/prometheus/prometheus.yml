rule_files:
  - rules.yml
scrape_configs:
  - job_name: gpuferry
    static_configs:
      - targets: ["gpuferry:7462"]
