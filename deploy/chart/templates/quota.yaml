{{- if .Values.priorityClassQuota -}}
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "rte.metadata" . | nindent 2 }}
spec:
  hard: {pods: 100k}
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ required "priorityClassQuota needs priorityClassName" .Values.priorityClassName }}]
{{- end }}
