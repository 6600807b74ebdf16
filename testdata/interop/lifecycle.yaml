# Each case says what Kubernetes does, and shows it in real containers.
#
# A container's image is busybox unless it names one, and then its args are a shell script.
# restartPolicy is Never unless it is set. Every pod is supervised, and has the emptyDir v at /v.
# The ConfigMap c and the Secret s exist. Each step is waited for in turn: its patterns are
# regular expressions for the pod's state, a container's log, its previous log and the pod's events.

# Containers and their order
- says: init containers run one at a time, in order, before the app
  spec:
    initContainers: [{name: a, args: [sleep 1; echo a >>/v/f]}, {name: b, args: [echo b >>/v/f]}]
    containers: [{name: m, args: [cat /v/f]}]
  steps: [{state: "^Succeeded .* a=Completed:0 b=Completed:0 m=Completed:0$", logs: {m: "^a\nb\n$"}}]
- says: a failed init container fails a Never pod, and the app never starts
  spec: {initContainers: [{name: a, args: [exit 7]}], containers: [{name: m, args: ["true"]}]}
  steps: [{state: "^Failed Init:Error .* a=Error:7 m=PodInitializing$"}]
- says: a failed init container is tried again under Always, and one that succeeded is not
  spec:
    restartPolicy: Always
    initContainers: [{name: a, args: ["[ -e /v/f ] || { touch /v/f; exit 1; }"]}]
    containers: [{name: m, args: [$WAIT]}]
  steps: [{state: "^Running Running ready a=Completed:0\\*1 .*m=running$"}]
- says: each app container runs to its own end
  spec: {containers: [{name: m, args: ["true"]}, {name: o, args: [sleep 3; echo late]}]}
  steps: [{state: "^Succeeded .* m=Completed:0 o=Completed:0$", logs: {o: late}}]
- says: one failed app container fails the pod, but only once all have ended
  spec: {containers: [{name: m, args: [exit 3]}, {name: o, args: [sleep 3; echo late]}]}
  steps: [{state: "^Failed Error .* m=Error:3 o=Completed:0$", logs: {o: late}}]
- says: containers reach each other on localhost
  spec:
    containers:
    - {name: m, args: [echo hello | nc -l -p 81]}
    - {name: o, args: ["until nc 127.0.0.1 81 </dev/null | grep hello; do sleep 0.2; done"]}
  steps: [{state: ^Succeeded}]
- says: a sidecar runs beside the app, is stopped after it, and does not decide the result
  spec:
    initContainers: [{name: s, restartPolicy: Always, args: ["trap 'cat /v/app; exit 9' TERM; touch /v/up; $LOOP"]}]
    containers: [{name: m, args: ["until [ -e /v/up ]; do sleep 0.1; done; echo ended >/v/app"]}]
  steps: [{state: "^Succeeded Completed .* s=Error:9 m=Completed:0$", logs: {s: ended}}]
- says: the next container waits for a sidecar's startup probe
  spec:
    initContainers: [{name: s, restartPolicy: Always, args: [sleep 2; touch /v/up; $WAIT], startupProbe: {exec: {command: [cat, /v/up]}, periodSeconds: 1, failureThreshold: 60}}]
    containers: [{name: m, args: [ls /v/up]}]
  steps: [{state: ^Succeeded}]
- says: a sidecar is restarted even in a Never pod
  spec:
    initContainers: [{name: s, restartPolicy: Always, args: ["[ -e /v/f ] || { touch /v/f; exit; }; $WAIT"]}]
    containers: [{name: m, args: [$WAIT]}]
  steps: [{state: "^Running Running ready s=running\\*1 .*m=running$"}]

# Restarts
- says: OnFailure restarts a container until it succeeds, and its emptyDir is kept
  spec: {restartPolicy: OnFailure, containers: [{name: m, args: ["[ -e /v/f ] || { touch /v/f; exit 5; }"]}]}
  steps: [{state: "^Succeeded .* m=Completed:0\\*1 last=Error:5$"}]
- says: Always restarts after a success too, and backs off from the second time
  spec: {restartPolicy: Always, containers: [{name: m, args: ["true"]}]}
  steps: [{state: "^Running CrashLoopBackOff unready m=CrashLoopBackOff\\*\\d last=Completed:0$", events: BackOff}]
- says: logs show the current run, and with previous the one before
  spec: {restartPolicy: Always, containers: [{name: m, args: ["[ -e /v/f ] || { touch /v/f; echo first; exit 1; }; echo second; $WAIT"]}]}
  steps: [{logs: {m: "^second\n$"}, previous: {m: "^first\n$"}}]
- says: one container's restart leaves the others running
  spec:
    restartPolicy: Always
    containers: [{name: m, args: ["[ -e /v/f ] || { touch /v/f; exit 1; }; $WAIT"]}, {name: o, args: [$WAIT]}]
  steps: [{state: " m=running\\*1 last=Error:1 o=running$"}]
- says: a container's other processes end with its first
  spec: {restartPolicy: OnFailure, containers: [{name: m, args: ["[ -e /v/f ] || { touch /v/f; sleep 999 & exit 1; }; ! pidof sleep"]}]}
  steps: [{state: "^Succeeded .*\\*1 "}]
- says: a container's own restartPolicy outranks the pod's
  spec: {restartPolicy: Always, containers: [{name: m, restartPolicy: Never, args: [exit 2]}]}
  steps: [{state: "^Failed .* m=Error:2$"}]
- says: a restart rule restarts on its exit codes only
  spec:
    containers:
    - {name: m, restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [42]}}], args: ["[ -e /v/f ] && exit 1; touch /v/f; exit 42"]}
  steps: [{state: "^Failed .* m=Error:1\\*1 last=Error:42$"}]

# Hooks and the stop
- says: postStart runs in the container, which is not ready until it has
  spec:
    containers: [{name: m, args: ["until cat /tmp/hook 2>/dev/null; do sleep 0.1; done; sleep 1"], lifecycle: {postStart: {exec: {command: [sh, -c, echo hooked >/tmp/h; mv /tmp/h /tmp/hook]}}}}]
  steps: [{state: ^Succeeded, logs: {m: "^hooked\n$"}}]
- says: a failed postStart kills the container
  spec: {containers: [{name: m, args: [exec sleep 999], lifecycle: {postStart: {exec: {command: ["false"]}}}}]}
  steps: [{state: "^Failed .* m=Error:143$", events: FailedPostStartHook}]
- says: preStop ends before the signal is sent
  spec:
    containers: [{name: m, args: ["trap 'cat /v/hook; exit' TERM; echo up; $LOOP"], lifecycle: {preStop: {exec: {command: [sh, -c, sleep 1; echo hooked >/v/hook]}}}}]
  steps: [{logs: {m: up}, delete: true}, {state: "^Succeeded .* m=Completed:0$", logs: {m: hooked}}]
- says: preStop can be an HTTP request
  spec:
    containers: [{name: m, args: ["echo >/v/bye; exec httpd -f -vv -p 80 -h /v"], readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}, lifecycle: {preStop: {httpGet: {port: 80, path: /bye}}}}]
  steps: [{state: " ready ", delete: true}, {logs: {m: "url:/bye"}}]
- says: preStop can be a sleep, through which the container runs
  spec:
    containers: [{name: m, args: ["trap 'cat /v/o; exit' TERM; echo up; $LOOP"], lifecycle: {preStop: {sleep: {seconds: 3}}}}, {name: o, args: ["trap 'echo sooner >/v/o; exit' TERM; echo up; $LOOP"]}]
  steps: [{logs: {m: up, o: up}, delete: true}, {logs: {m: sooner}}]
- says: a container that ignores SIGTERM is killed when the grace period ends
  spec: {terminationGracePeriodSeconds: 3, containers: [{name: m, args: ["trap 'echo ignored' TERM; echo up; $LOOP"]}]}
  steps: [{logs: {m: up}, delete: true}, {state: "^Failed .* m=Error:137$", logs: {m: ignored}}]
- says: on deletion the app stops first, and then the sidecars from last to first
  spec:
    initContainers:
    - {name: a, restartPolicy: Always, args: ["trap 'cat /v/f; exit' TERM; echo up; $LOOP"]}
    - {name: b, restartPolicy: Always, args: ["trap 'sleep 1; echo b >>/v/f; exit' TERM; echo up; $LOOP"]}
    containers: [{name: m, args: ["trap 'sleep 2; echo m >>/v/f; exit' TERM; echo up; $LOOP"]}]
  steps: [{logs: {a: up, b: up, m: up}, delete: true}, {logs: {a: "^up\nm\nb\n$"}}]
- says: stopSignal replaces SIGTERM
  spec: {os: {name: linux}, containers: [{name: m, args: ["trap 'exit 12' USR1; echo up; $LOOP"], lifecycle: {stopSignal: SIGUSR1}}]}
  steps: [{logs: {m: up}, delete: true}, {state: " m=Error:12$"}]
- says: activeDeadlineSeconds ends even a pod that restarts
  spec: {restartPolicy: Always, activeDeadlineSeconds: 15, containers: [{name: m, args: [$WAIT]}]}
  steps: [{state: "^Failed DeadlineExceeded "}]

# How a container ends
- says: the termination message is read from its file
  spec: {containers: [{name: m, args: [printf bye >/dev/termination-log]}, {name: o, terminationMessagePath: /tmp/why, args: [printf oh >/tmp/why; exit 1]}]}
  steps: [{state: ' m=Completed:0"bye" o=Error:1"oh"$'}]
- says: FallbackToLogsOnError takes the log's end, but only after a failure
  spec:
    containers: [{name: m, terminationMessagePolicy: FallbackToLogsOnError, args: [printf boom; exit 1]}, {name: o, terminationMessagePolicy: FallbackToLogsOnError, args: [printf fine]}]
  steps: [{state: ' m=Error:1"boom" o=Completed:0$', logs: {m: boom}}]
- says: a command that is not there is a StartError
  spec: {containers: [{name: m, command: [nonesuch]}]}
  steps: [{state: "^Failed .* m=StartError:128.*nonesuch.*not found"}]
- says: a container past its memory limit is OOMKilled
  spec: {containers: [{name: m, args: [exec dd if=/dev/zero of=/dev/null bs=300M count=1], resources: {limits: {memory: 48Mi}}}]}
  steps: [{state: "^Failed .* m=OOMKilled:137$"}]
- says: both streams reach the log unchanged, and a signal is 128 and its number
  spec: {containers: [{name: m, args: ['printf "a\tb\033[0m é\n"; sleep 0.5; echo err >&2; sleep 0.5; kill -9 $$$$']}]}
  steps: [{state: " m=Error:137$", logs: {m: "^a\tb\e\\[0m é\nerr\n$"}}]
- says: a signal to process 1 reaches the container's program, and orphans leave no zombies
  spec: {containers: [{name: m, args: ["trap 'sleep 1; ps -o stat | grep Z || exit 0; exit 1' HUP; (sleep 0.1 &); kill -HUP 1; $LOOP"]}]}
  steps: [{state: ^Succeeded}]

# Probes
- says: a readiness probe turns Ready on and off, and restarts nothing
  spec:
    containers:
    - name: m
      args: ["touch /v/ok; until [ -e /v/seen ]; do sleep 0.1; done; sleep 8; rm /v/ok; $WAIT"]
      readinessProbe: {exec: {command: [sh, -c, cat /v/ok && touch /v/seen]}, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 5}
  steps: [{state: " ready m=running$"}, {state: " unready m=running$", events: Readiness probe failed}]
- says: an HTTP probe takes a named port, a path and headers, and fails on a 404
  spec:
    containers:
    - {name: m, args: ["echo >/v/ok; exec httpd -f -p 80 -h /v"], ports: [{name: web, containerPort: 80}], readinessProbe: {httpGet: {port: web, path: /ok, httpHeaders: [{name: A, value: b}]}, periodSeconds: 1}}
    - {name: o, args: [$WAIT], readinessProbe: {httpGet: {port: 80, path: /absent}, periodSeconds: 1, initialDelaySeconds: 3}}
  steps: [{state: " unready m=running o=running$", ready: [m], events: "statuscode: 404"}]
- says: a gRPC probe fails where nothing answers
  spec: {containers: [{name: m, args: [$WAIT], readinessProbe: {grpc: {port: 90}, periodSeconds: 1}}]}
  steps: [{state: " unready ", events: "90: connect: connection refused"}]
- says: a failed liveness probe restarts the container
  spec:
    restartPolicy: Always
    containers: [{name: m, args: ["[ -e /v/f ] && touch /v/ok; touch /v/f; exec sleep 999"], livenessProbe: {exec: {command: [cat, /v/ok]}, periodSeconds: 1, timeoutSeconds: 5}}]
  steps: [{state: " m=running\\*1 last=Error:143$", events: failed liveness probe}]
- says: a probe that outlasts its time-out has failed
  spec: {containers: [{name: m, args: [exec sleep 999], livenessProbe: {exec: {command: [sleep, "99"]}, failureThreshold: 1}}]}
  steps: [{state: "^Failed ", events: timed out}]
- says: liveness is not probed until the startup probe has passed
  spec:
    containers:
    - name: m
      args: [sleep 3; touch /v/ok; sleep 3]
      startupProbe: {exec: {command: [cat, /v/ok]}, periodSeconds: 1, failureThreshold: 60}
      livenessProbe: {exec: {command: [cat, /v/ok]}, periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 5}
  steps: [{state: ^Succeeded}]
- says: a startup probe that never passes kills the container, within the probe's own grace period
  spec:
    terminationGracePeriodSeconds: 999
    containers: [{name: m, args: ["trap '' TERM; $LOOP"], startupProbe: {tcpSocket: {port: 9}, periodSeconds: 1, terminationGracePeriodSeconds: 1}}]
  steps: [{state: "^Failed .* m=Error:137$", events: failed startup probe}]

# Configuration
- says: env outranks envFrom, a prefix applies, and an optional reference may be missing
  spec:
    containers:
    - name: m
      args: ["echo $COLOUR $S_PASSWORD $ONE ${ABSENT-unset}"]
      envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}, prefix: S_}, {secretRef: {name: absent, optional: true}}]
      env:
      - {name: COLOUR, value: red}
      - {name: ONE, valueFrom: {secretKeyRef: {name: s, key: PASSWORD}}}
      - {name: ABSENT, valueFrom: {configMapKeyRef: {name: c, key: absent, optional: true}}}
  steps: [{logs: {m: "^red hunter2 hunter2 unset\n$"}}]
- says: $(VAR) reads every earlier source, $$ escapes, and an unknown name stays
  spec:
    containers:
    - {name: m, command: [echo, $(URL), $$(URL), $(NONE)], envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}], env: [{name: URL, value: "$(COLOUR):$(PASSWORD)"}]}
  steps: [{logs: {m: "^blue:hunter2 \\$\\(URL\\) \\$\\(NONE\\)\n$"}}]
- says: a container gets only the Secrets that it names
  spec:
    volumes: [{name: s, secret: {secretName: s}}]
    containers:
    - {name: m, args: ["true"], envFrom: [{secretRef: {name: s}}], volumeMounts: [{name: s, mountPath: /s}]}
    - {name: o, args: ["env | grep -c hunter; ls /.farpod /s 2>&1"]}
  steps: [{logs: {o: "^0\nls: /s: No such file or directory\n/.farpod:\nagent\n$"}}]
- says: the downward API gives the pod's address and node
  spec:
    containers:
    - {name: m, args: [echo $IP $NODE], env: [{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}
  steps: [{logs: {m: "^10\\.[\\d.]+ fargate-ip-10-"}}]
- says: a configMap volume has a file for each key, binary ones too, and is read-only
  spec:
    volumes: [{name: c, configMap: {name: c}}]
    containers: [{name: m, args: ["cd /c; stat -c '%n %a' *; xxd -p blob; touch x 2>&1"], volumeMounts: [{name: c, mountPath: /c}]}]
  steps: [{logs: {m: "^COLOUR 644\nblob 644\n00ff\n.*Read-only"}}]
- says: items choose keys, paths and modes
  spec:
    volumes: [{name: s, secret: {secretName: s, defaultMode: 0400, items: [{key: PASSWORD, path: a/b}, {key: PASSWORD, path: x, mode: 0755}]}}]
    containers: [{name: m, args: ["cd /s; stat -c '%n %a' a/b x; cat x"], volumeMounts: [{name: s, mountPath: /s}]}]
  steps: [{logs: {m: "^a/b 400\nx 755\nhunter2\n$"}}]
- says: a projected volume joins ConfigMaps, Secrets and the downward API
  spec:
    volumes:
    - name: p
      projected:
        sources:
        - {configMap: {name: c, items: [{key: COLOUR, path: "1"}]}}
        - {secret: {name: s, items: [{key: PASSWORD, path: "2"}]}}
        - {downwardAPI: {items: [{path: "3", fieldRef: {fieldPath: metadata.labels}}, {path: "4", resourceFieldRef: {containerName: m, resource: limits.memory, divisor: 1Mi}}]}}
        - {secret: {name: absent, optional: true}}
    containers: [{name: m, args: [cat /p/*], resources: {limits: {memory: 64Mi}}, volumeMounts: [{name: p, mountPath: /p}]}]
  steps: [{logs: {m: "^bluehunter2suite=\"lifecycle\"64\n$"}}]
- says: subPath mounts one file beside the image's own
  spec:
    volumes: [{name: c, configMap: {name: c}}]
    containers: [{name: m, args: [cat /bin/colour; ls /bin/sh], volumeMounts: [{name: c, mountPath: /bin/colour, subPath: COLOUR}]}]
  steps: [{logs: {m: "^blue/bin/sh\n$"}}]
- says: subPaths part an emptyDir
  spec:
    volumes: [{name: e}]
    initContainers: [{name: a, args: [touch /a/one /b/two], volumeMounts: [{name: e, mountPath: /a, subPath: a}, {name: e, mountPath: /b, subPath: b}]}]
    containers: [{name: m, args: [ls /x], volumeMounts: [{name: e, mountPath: /x, subPath: b}]}]
  steps: [{logs: {m: "^two\n$"}}]
- says: any user can write to an emptyDir, on a read-only root and with no capabilities
  spec:
    containers: [{name: m, args: [touch /v/f && stat -c %a /v], securityContext: {runAsUser: 1000, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}]
  steps: [{state: ^Succeeded, logs: {m: "^777\n$"}}]
- says: fsGroup owns volumes and new files, and opens a private Secret to the pod's user
  spec:
    securityContext: {runAsUser: 1000, fsGroup: 2000}
    volumes: [{name: s, secret: {secretName: s, defaultMode: 0400}}]
    containers: [{name: m, args: [touch /v/f; stat -c %g /v/f /s/PASSWORD; cat /s/PASSWORD], volumeMounts: [{name: s, mountPath: /s}]}]
  steps: [{logs: {m: "^2000\n2000\nhunter2\n$"}}]
- says: a pod waits for its Secret, and starts once that exists
  spec: {containers: [{name: m, args: [echo $PASSWORD], envFrom: [{secretRef: {name: late}}]}]}
  steps: [{state: "^Pending CreateContainerConfigError ", events: 'secret "late" not found', createSecret: late}, {state: ^Succeeded, logs: {m: hunter2}}]
- says: 70 KB of environment arrives whole
  spec:
    containers: [{name: m, args: ["echo ${#D}"], env: [{name: A, value: "0123456789"}, {name: B, value: $(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)$(A)}, {name: C, value: $(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)$(B)}, {name: C, value: $(C)$(C)$(C)$(C)$(C)$(C)$(C)$(C)$(C)$(C)}, {name: D, value: $(C)$(C)$(C)$(C)$(C)$(C)$(C)}]}]
  steps: [{logs: {m: "^70000\n$"}}]

# The image and the task
- says: without a command the image's entry point runs, args replace its CMD, and it needs no shell
  spec: {containers: [{name: m, image: localhost/bare}, {name: o, image: localhost/bare, args: [own]}]}
  steps: [{state: ^Succeeded, logs: {m: "^entry default\n$", o: "^entry own\n$"}}]
- says: runAsNonRoot accepts an image's own user, and refuses root
  spec: {securityContext: {runAsNonRoot: true}, containers: [{name: m, image: localhost/bare}, {name: o, args: [echo ran]}]}
  steps: [{state: "^Failed .* m=Completed:0 o=StartError:128.*will run as root"}]
- says: an image that cannot be had holds the pod
  spec: {restartPolicy: Always, containers: [{name: m, image: localhost/absent}]}
  steps: [{state: "^Pending (ErrImagePull|ImagePullBackOff) ", events: setting command avoids}]
- says: shareProcessNamespace shows the other containers' processes
  spec:
    shareProcessNamespace: true
    containers: [{name: m, args: [exec sleep 999]}, {name: o, args: ["until killall sleep; do usleep 100000; done"]}]
  steps: [{state: "^Failed .* m=Error:143 o=Completed:0$"}]
- says: sysctls apply to the pod's network
  spec:
    securityContext: {sysctls: [{name: net.ipv4.tcp_keepalive_time, value: "123"}]}
    containers: [{name: m, args: [cat /proc/sys/net/ipv4/tcp_keepalive_time]}]
  steps: [{logs: {m: "^123\n$"}}]

# Corners
- says: a signal to a container's own process group leaves the pod alone
  spec: {containers: [{name: m, args: ["trap : TERM; kill 0; sleep 1"]}, {name: o, args: [sleep 3]}]}
  steps: [{state: "^Succeeded .* m=Completed:0 o=Completed:0$"}]
- says: a run's unfinished last line is in its own log
  spec: {restartPolicy: Always, containers: [{name: m, args: ["[ -e /v/f ] || { touch /v/f; printf fatal; exit 1; }; echo second; $WAIT"]}]}
  steps: [{logs: {m: "^second\n$"}, previous: {m: "^fatal\n$"}}]
- says: a probe that times out is killed with its children
  spec:
    containers: [{name: m, args: ["sleep 6; [ $(pidof usleep | wc -w) -le 1 ]"], readinessProbe: {exec: {command: [sh, -c, "usleep 99000000; true"]}, periodSeconds: 1}}]
  steps: [{state: ^Succeeded}]
- says: a volume can be mounted inside a read-only one
  spec:
    volumes: [{name: c, configMap: {name: c}}, {name: s, secret: {secretName: s}}]
    containers: [{name: m, args: [cat /app/COLOUR /app/a/b/PASSWORD], volumeMounts: [{name: c, mountPath: /app}, {name: s, mountPath: /app/a/b}]}]
  steps: [{logs: {m: "^bluehunter2\n$"}}]
- says: a subPath that names nothing is an empty folder, and a message's folder need not be in the image
  spec:
    volumes: [{name: c, configMap: {name: c}}]
    containers: [{name: m, terminationMessagePath: /a/b/msg, args: ["[ -d /x ] && printf bye >/a/b/msg"], volumeMounts: [{name: c, mountPath: /x, subPath: absent}]}]
  steps: [{state: ' m=Completed:0"bye"$'}]
