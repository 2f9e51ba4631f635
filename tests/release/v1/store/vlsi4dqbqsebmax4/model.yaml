name: released
version: vlsi4dqbqsebmax4
module: ''
labels: {}
options: {}
metadata:
  fp32: 4939d67036b12511
  replaced: released:t4oyiqabqsebmax4
  added: '2026-12-26T23:32:51.632687+00:00'
context:
  framework_name: ''
  framework_versions: {}
  bentoml_version: 1.4.40
  python_version: 3.11.7
signatures: {}
api_version: v1
creation_time: '2026-12-26T23:32:51.666934+00:00'
