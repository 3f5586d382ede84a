package runner_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"trysail.dev/trysail/internal/handoff"
	"trysail.dev/trysail/test/claudecode"
	"trysail.dev/trysail/test/fakeprovider"
	"trysail.dev/trysail/test/gitserver"
)

const checkoutNote = handoff.WorkspaceDir + "/.trysail/checkout"

// disk holds a pod's files in an ext4 image. What the kernel has not written to the image is lost in a power cut.
type disk struct {
	*pod
	image string
}

func (p *pod) useDisk() *disk {
	p.t.Helper()
	d := &disk{pod: p, image: filepath.Join(p.t.TempDir(), "disk")}
	if output, err := exec.Command("sh", "-ec", `mkfs.ext4 -q -b 4096 "$0" 32M; mount -o loop "$0" "$1"`, d.image, p.root).CombinedOutput(); err != nil {
		claudecode.SkipUnlessCI(p.t, "a power cut needs root, mkfs.ext4 and a loop device: %v: %s", err, output)
	}
	p.t.Cleanup(func() { d.run("umount", "--lazy", p.root) })
	p.makeMounts()
	d.run("sync", "--file-system", p.root)
	return d
}

func (d *disk) run(argv ...string) {
	d.t.Helper()
	output, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
	d.Expect(err).NotTo(HaveOccurred(), string(output))
}

// cutPower goes on from a copy of the image. What a running container does as it stops is lost too.
func (d *disk) cutPower(running ...*container) {
	d.t.Helper()
	// This commits the journal, as ext4 does every 5 s: new files then exist, though their content waits for 30 s.
	d.write("/tick", d.image)
	d.run("sync", d.path("/tick"))
	survivor := d.image + "+"
	d.run("cp", "--sparse=always", d.image, survivor)
	for _, c := range running {
		c.terminate()
	}
	d.run("umount", "--lazy", d.root)
	d.run("mount", "-o", "loop", survivor, d.root)
	d.image = survivor
}

func TestAPowerCutLosesNothingThatWasReported(t *testing.T) {
	p := newGitPod(t)
	disk := p.useDisk()
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.write("/unsynced", "content")
	disk.cutPower()
	p.Expect(p.read("/unsynced")).To(BeEmpty(), "the cut must be a real one")
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.log).To(ContainSubstring("keeping the checkout"))
	p.Expect(p.shell("git fsck >&2; git status --porcelain; cat version")).To(Equal("2"))

	p.model("printf work > new; printf home > ~/file")
	disk.cutPower()
	p.Expect([]string{p.read(inCheckout("new")), p.read(handoff.HomeDir + "/file")}).To(Equal([]string{"work", "home"}))
}

func TestAPowerCutDuringARunKeepsNotesAndCommits(t *testing.T) {
	p := newGitPod(t)
	disk := p.useDisk()
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.spec.Setup = "echo ran >> ~/setup; printf installed > tool.log"
	p.spec.Command = bash(`printf work > new; git add new; git commit -qm Work; echo done > ~/committed; sleep inf`)
	work := p.start("Work")
	p.awaitFile(func() string { return handoff.HomeDir + "/committed" }, "done")
	disk.cutPower(work)

	p.Expect(p.shell("git fsck >&2; git show HEAD:new")).To(Equal("work"))
	p.model("true")
	p.Expect([]string{p.read(handoff.HomeDir + "/setup"), p.read(inCheckout("tool.log"))}).To(Equal([]string{"ran\n", "installed"}))
}

func TestClaudeCodeGoesOnAfterAPowerCut(t *testing.T) {
	// The tails are added by hand: whether a cut leaves one depends on timing, and on the file system.
	for name, c := range map[string]struct {
		tail    string
		resumes bool
	}{
		"nothing on disk": {},
		"half a line":     {`{"type":"assistant","mess`, true},
		"zeros":           {strings.Repeat("\x00", 4096), true},
	} {
		t.Run(name, func(t *testing.T) {
			p := newClaudePod(t, script{Steps: 2})
			disk := p.useDisk()
			p.fake.SetFaults(rule{FromStep: 2, Fault: fakeprovider.Silence})
			work := p.start("Work")
			p.awaitFile(p.transcriptPath, "tool_result")
			if c.resumes {
				disk.run("sync", "--file-system", p.root)
			}
			disk.cutPower(work)
			transcript := p.read(p.transcriptPath())
			survived := transcript != ""
			p.Expect(survived).To(Equal(c.resumes))
			p.write(p.transcriptPath(), transcript+c.tail)

			p.fake.SetFaults()
			p.fake.SetLogging(fakeprovider.LogFull)
			p.Expect(p.expect("Work", handoff.Succeeded).Resumed).To(Equal(c.resumes))
			p.Expect(p.lastBody()).To(ContainSubstring("--help $(touch /x)"), "the model has its prompt")
			p.Expect(p.read(inCheckout(fakeprovider.StepsFile))).To(Equal(script{Steps: 2}.StepsFileContent()))
		})
	}
}

func TestTheModelIsToldOfEditsThatAPowerCutTook(t *testing.T) {
	p := newPlayedPod(t, runs("echo precious > edited.txt"), runs("sleep 600"))
	disk := p.useDisk()
	work := p.start("Work")
	p.awaitFile(p.transcriptPath, "sleep 600")
	// The transcript reaches the disk, and of the edit only its directory entry.
	disk.run("sync", p.path(p.transcriptPath()), p.path(inCheckout("")))
	disk.cutPower(work)
	p.Expect(p.read(inCheckout("edited.txt"))).To(BeEmpty())

	p.play(runs("touch meant-to-be-empty"), reports("Done", "Made it again."))
	p.expect("Work", handoff.Succeeded)
	p.expectTold("power cut", `only zeros: \"edited.txt\"`)

	p.spec.FollowUps = []handoff.FollowUp{{Name: "more", Prompt: "More."}}
	p.play(reports("Done", "No more."))
	p.expect("Work", handoff.Succeeded)
	p.Expect(p.read(p.transcriptPath())).NotTo(ContainSubstring(`\"meant-to-be-empty\"`), "a run that ended in good order lost nothing")
}

// cloneLikeTheFirstRelease leaves a checkout that was never synced, with no note and no base.
func (p *gitPod) cloneLikeTheFirstRelease() {
	p.t.Helper()
	p.Expect(os.MkdirAll(p.path(inCheckout("")), 0o755)).To(Succeed())
	p.shell(fmt.Sprintf("git clone -q %s .; git remote set-url origin %s; git checkout -qB %s",
		strings.Replace(p.spec.Git.URL, "://", "://ci:"+gitToken+"@", 1), p.spec.Git.URL, branch))
}

func TestACloneThatAPowerCutDamagedIsMadeAgain(t *testing.T) {
	p := newGitPod(t)
	disk := p.useDisk()
	p.cloneLikeTheFirstRelease()
	disk.cutPower()
	p.Expect(p.read(inCheckout("version"))).To(BeEmpty())
	p.expect(handoff.CheckoutCommand, handoff.Succeeded)
	p.Expect(p.shell("git fsck >&2; git status --porcelain; cat version")).To(Equal("2"))
}

func TestADamagedCheckoutIsReplacedOnlyWithoutWork(t *testing.T) {
	for name, damage := range map[string]string{
		"a file":    "touch -r version ~/time; : > version; touch -r ~/time version",
		"the head":  ": > .git/HEAD",
		"a branch":  "head -c 41 /dev/zero > .git/refs/heads/work",
		"the index": "head -c 200 /dev/zero > .git/index",
		"objects":   "find .git/objects -type f -delete",
	} {
		t.Run(name, func(t *testing.T) {
			p := newGitPod(t)
			p.cloneLikeTheFirstRelease()
			p.passChecks("printf work > new")
			p.write(handoff.WorkspaceDir+"/.trysail/setup-done", "1")
			p.shell(damage)

			p.spec.Git.Fetch, p.spec.Command = true, bash("true")
			for step, end := range map[string]handoff.End{
				handoff.CheckoutCommand: handoff.CheckoutFailed, "Work": handoff.CheckoutFailed, "Publish": handoff.PushFailed,
			} {
				p.Expect(p.expect(step, end).Message).To(ContainSubstring("the checkout is damaged"))
			}
			p.Expect([]string{p.read(inCheckout("new")), p.head(branch)}).To(Equal([]string{"work", ""}))

			p.spec.Git.Fetch = false
			p.expect(handoff.CheckoutCommand, handoff.Succeeded)
			p.Expect(p.shell("git status --porcelain; cat version")).To(Equal("2"))
			p.Expect(p.path(handoff.WorkspaceDir + "/.trysail/setup-done")).NotTo(BeAnExistingFile())
		})
	}
}

func TestASoundCheckoutWithoutTheNoteIsUsed(t *testing.T) {
	p := newGitPod(t)
	p.commit(gitserver.Commit{Files: files{"empty": ""}})
	p.cloneLikeTheFirstRelease()
	p.passChecks("printf work > new")
	p.shell("sleep .02; : > version; touch empty; git stash -q; : > dir/file; git reflog expire --expire=now --all")
	p.expect("Publish", handoff.Succeeded)
	p.Expect([]string{p.pushed("new"), p.read(checkoutNote)}).To(Equal([]string{"work", "on disk\n"}))
}
