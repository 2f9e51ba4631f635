name: released
version: t4oyiqabqsebmax4
module: ''
labels: {}
options: {}
metadata:
  fp32: 83aa58a6399177af
  added: '2026-12-26T23:32:31.873353+00:00'
context:
  framework_name: ''
  framework_versions: {}
  bentoml_version: 1.4.40
  python_version: 3.11.7
signatures: {}
api_version: v1
creation_time: '2026-12-26T23:32:31.889662+00:00'
