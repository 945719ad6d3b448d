{{- /*
Helm never upgrades crds/, and the OperatorInputs CRD has to be there because the release holds
OperatorInputs. Helm 4 can apply it as a hook, and never deletes a CRD that is one. The registrar
installs the operators' CRDs, since it can see whether someone else has.
*/}}
{{- $crd := .Files.Get "crds/operatorinputs.yaml" | fromYaml }}
{{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- if ne (dig "annotations" "knockon.dev/checksum" "" .metadata) (get $crd.metadata.annotations "knockon.dev/checksum") }}
{{- if semverCompare "<4.0.0-0" $.Capabilities.HelmVersion.Version }}
{{- fail "The OperatorInputs CRD is not this chart's, and Helm 3 cannot upgrade it. First run: helm show crds CHART | kubectl apply --server-side --force-conflicts -f -" }}
{{- end }}
{{- $_ := set $crd.metadata.annotations "helm.sh/hook" "pre-install,pre-upgrade" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
