package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/farpod/farpod/pkg/internal/follow"
	"github.com/farpod/farpod/pkg/internal/local"
	"github.com/farpod/farpod/pkg/internal/store/bolt"
)

// interrupted is the shell's exit code for Ctrl-C.
const interrupted = 130

type runFlags struct {
	stack         stackFlags
	local, remove bool
	apiFlags
	startTimeout time.Duration
}

func runCommand() *cobra.Command {
	f := runFlags{stack: stackFlags{options: local.Options{Listen: anyPort, AWSListen: anyPort, Durability: bolt.Throwaway}}}
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Create a pod, stream its logs and exit with its exit code",
		Long: "Create the objects in FILE (or -), stream the pods' logs to standard output and exit with the\n" +
			"first exit code that is not 0. Progress goes to standard error. Ctrl-C deletes the pods.",
		Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.local, "local", false, "run on a throwaway embedded stack")
	f.stack.register(flags)
	f.register(flags)
	flags.StringVarP(&f.namespace, "namespace", "n", "", "namespace of the objects that name none")
	flags.BoolVar(&f.remove, "rm", false, "delete the pods when they have ended")
	flags.DurationVar(&f.startTimeout, "start-timeout", 10*time.Minute, "delete a pod that has not started by then; 0 waits for ever")
	cmd.MarkFlagsMutuallyExclusive("local", "kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("local", "context")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) (err error) {
	for _, name := range []string{"runtime", "offline", "config"} {
		if cmd.Flags().Changed(name) && !f.local {
			return fmt.Errorf("--%s needs --local", name)
		}
	}
	text, err := readFile(cmd, path)
	if err != nil {
		return err
	}
	objects, err := parseObjects(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, o := range objects {
		if own := o.Metadata.Namespace; own != "" && f.namespace != "" && own != f.namespace {
			return fmt.Errorf("%s: %s is in the namespace %s, but --namespace is %s", path, o, own, f.namespace)
		}
	}
	if f.local {
		if f.stack.options.Data, err = os.MkdirTemp("", "farpod-run-"); err != nil {
			return err
		}
		defer os.RemoveAll(f.stack.options.Data)
		stack, err := f.stack.start(cmd, true)
		if err != nil {
			return err
		}
		defer stack.Close()
		f.kubeconfig = stack.Kubeconfig
	}
	client, namespace, err := f.connect(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	if err := checkAll(cmd.Context(), client.RESTClient(), namespace, objects); err != nil {
		return err
	}
	return f.runObjects(cmd, client, namespace, objects)
}

func (f *runFlags) runObjects(cmd *cobra.Command, client *coreclient.CoreV1Client, namespace string, objects []object) error {
	ctx := cmd.Context()
	follower := follow.Follower{Client: client, Output: cmd.OutOrStdout(), Progress: cmd.ErrOrStderr(), StartTimeout: f.startTimeout}
	// Ctrl-C must not cut a create short, or a pod could run that we do not know to delete.
	cleanUp := context.WithoutCancel(ctx)
	pods, err := createAll(cleanUp, client, namespace, objects, cmd.ErrOrStderr())
	if err != nil {
		return errors.Join(err, follower.Delete(cleanUp, pods))
	}
	code, unended, err := followAll(ctx, follower, pods)
	switch {
	case f.remove:
		err = errors.Join(err, follower.Delete(cleanUp, pods))
	case ctx.Err() != nil, errors.Is(err, follow.ErrNotStarted), errors.Is(err, follow.ErrOutput):
		err = errors.Join(err, follower.Delete(cleanUp, unended))
	default:
		for _, pod := range unended {
			err = errors.Join(err, fmt.Errorf("pod/%s may still be running", pod.Name))
		}
	}
	if err == nil && code != 0 {
		return exitCode(code)
	}
	return err
}

// followAll returns the first exit code that is not 0, and the pods that it did not see to their end.
func followAll(ctx context.Context, follower follow.Follower, pods []*corev1.Pod) (first int, unended []*corev1.Pod, err error) {
	for i, pod := range pods {
		code, err := follower.Follow(ctx, pod)
		switch {
		case ctx.Err() != nil:
			return interrupted, pods[i:], nil
		case errors.Is(err, follow.ErrGone):
			fmt.Fprintf(follower.Progress, "pod/%s %v\n", pod.Name, follow.ErrGone)
			code = 1
		case err != nil:
			return 1, pods[i:], err
		}
		first = cmp.Or(first, code)
	}
	return first, nil, nil
}

func createAll(ctx context.Context, client *coreclient.CoreV1Client, namespace string, objects []object, progress io.Writer) (pods []*corev1.Pod, err error) {
	for _, o := range objects {
		created, err := o.request(client.RESTClient(), namespace).Do(ctx).Get()
		if o.Kind == "Namespace" && apierrors.IsAlreadyExists(err) {
			continue
		}
		if err != nil {
			return pods, err
		}
		name, _ := meta.NewAccessor().Name(created) // Every created object has one.
		note := ""
		if pod, ok := created.(*corev1.Pod); ok {
			pods = append(pods, pod)
			if size := pod.Annotations["CapacityProvisioned"]; size != "" {
				note = " (" + size + ")"
			}
			if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
				note += "; with restartPolicy Always it runs until Ctrl-C"
			}
		}
		fmt.Fprintf(progress, "%s/%s created%s\n", strings.ToLower(o.Kind), name, note)
	}
	return pods, nil
}
