"""What pipelines, jobs and profiles share: reading YAML, validating it and wording the errors."""
