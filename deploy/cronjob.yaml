# Needs the ConfigMap and Secret `driftline` and the claim `agent-logs`: see docs/deployment.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: driftline
spec:
  schedule: "*/5 * * * *"  # driftline's own schedule decides what is due
  concurrencyPolicy: Allow  # ticks take turns by themselves, and a probe may run for long
  startingDeadlineSeconds: 240
  jobTemplate:
    spec:
      backoffLimit: 0  # the next tick is the retry
      activeDeadlineSeconds: 7200  # longer than your slowest probe
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: driftline
              image: registry.example.com/driftline:latest  # yours, from deploy/Dockerfile
              args: [tick]
              env:
                - {name: DRIFTLINE_CONFIG, value: /etc/driftline/driftline.toml}
                # Required: a SQLite file would vanish with the pod, and every tick would alert anew.
                - name: DRIFTLINE_DB
                  valueFrom:
                    secretKeyRef: {name: driftline, key: DRIFTLINE_DB}
              envFrom:
                - secretRef: {name: driftline}
              resources:
                requests: {cpu: 250m, memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/driftline, readOnly: true}
                - {name: logs, mountPath: /var/log/agents, readOnly: true}
                - {name: digests, mountPath: /var/lib/driftline}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: config
              configMap: {name: driftline}
            - name: logs
              persistentVolumeClaim: {claimName: agent-logs, readOnly: true}
            - name: digests
              emptyDir: {}
            - name: tmp
              emptyDir: {}
