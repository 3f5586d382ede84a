package reader_test

import (
	"os"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const (
	// mixedWork is committed, staged, unstaged, new and ignored in each way that git knows.
	mixedWork = `git switch -qc fix; echo committed >committed; git add .; git commit -qm work
		git mv moved renamed; echo two >>edited; rm deleted; ln -s kept link
		mkdir 'new dir'; printf 'dos\r\n' >'new dir/-ü'; printf '\0\1' >binary; echo true >script; chmod +x script; touch empty
		echo .env >>.git/info/exclude; git config --global core.excludesFile '~/ignore'; echo '*.swp' >~/ignore
		for ignored in a.log .env a.swp; do echo secret >$ignored; done`

	// listing describes a directory's files, apart from those that mixedWork has git ignore.
	listing = `find . -name .git -prune -o -name a.log -o -name .env -o -name a.swp -o -type l -printf '%p %l\n' \
		-o -type f -exec md5sum {} \; -perm -100 -printf '%p runs\n' | sort`

	// traps has git run a program at every chance, and note that in $LAPTOP/ran.
	traps = `printf '#!/bin/sh\ntouch %s/ran\n' $LAPTOP >~/trap; chmod +x ~/trap; mkdir -p .git/hooks
		for hook in post-index-change reference-transaction post-checkout; do cp ~/trap .git/hooks/$hook; done
		echo '* filter=x diff=x' >.gitattributes; git config filter.x.required true; git config --global log.showSignature true
		for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.x.command diff.external gpg.program; do git config $key ~/trap; done
		git config --global filter.x.process ~/trap`
)

func changedFiles() (names []string) {
	GinkgoHelper()
	for _, match := range regexp.MustCompile(`(?m)^diff --git \S+ b/(\S+)$`).FindAllStringSubmatch(output("diff", "a"), -1) {
		names = append(names, match[1])
	}
	return names
}

var _ = Describe("task diff", func() {
	It("is a patch that turns the start into all of the work, and leaves the volume as it was", func() {
		clone("")
		model(mixedWork)
		const everything = `find . -type f -printf '%p %T@ %s\n' | sort`
		before := model(everything)
		patch := output("diff", "a")
		Expect(model(everything)).To(Equal(before))
		Expect(patch).NotTo(ContainSubstring("secret"))
		Expect(os.WriteFile(laptop+"/patch", []byte(patch), 0o600)).To(Succeed())
		Expect(model(`cd ../origin; git apply $LAPTOP/patch; ` + listing)).To(Equal(model(listing)))
	})

	DescribeTable("finds the start on a volume that does not mark it", func(options, start string) {
		clone(options)
		model(start + `; git update-ref -d refs/trysail/base; git checkout -qB fix
			echo new >new; git add .; git commit -qm work; git push -q origin fix; echo two >>edited`)
		Expect(changedFiles()).To(Equal([]string{"edited", "new"}))
	},
		Entry("a shallow clone of a branch", "--depth=1", "true"),
		Entry("a commit", "--no-checkout", "git checkout -q --detach $(git rev-parse HEAD~) --"),
	)

	It("finds the start on a volume that has no reflog either", func() {
		clone("")
		model(`git update-ref -d refs/trysail/base; echo two >>edited; git commit -qam work; git reflog expire --expire=now --all`)
		Expect(changedFiles()).To(Equal([]string{"edited"}))
	})

	It("shows every file of a Task that has no repository", func() {
		model(`echo '*.log' >.gitignore; touch a.log; echo a >a; git init -q unborn; echo b >unborn/b`)
		Expect(changedFiles()).To(Equal([]string{".gitignore", "a", "unborn/b"}))
	})

	It("shows what changed in a submodule, and no linked worktree", func() {
		clone("")
		model(`git -c protocol.file.allow=always submodule -q add "$PWD/../origin" lib; git commit -qm lib; git update-ref refs/trysail/base HEAD
			git worktree add -q .claude/worktrees/copy; cd lib; echo two >>edited; git commit -qam work; git mv moved renamed`)
		Expect(changedFiles()).To(Equal([]string{"lib/edited", "lib/moved", "lib/renamed"}))
	})

	It("runs nothing that the model configured", func() {
		clone("")
		model(`echo two >>edited; ` + traps)
		Expect(output("diff", "a")).To(ContainSubstring("\n+two\n"))
		Expect(laptop + "/ran").NotTo(BeAnExistingFile())
		model(`git diff || true`)
		Expect(laptop + "/ran").To(BeAnExistingFile())
	})

	It("spells out what a terminal would obey, but not for a file or with --raw", func() {
		Expect(os.WriteFile(volume.Checkout+"/\x1b[2J", []byte(hostile), 0o600)).To(Succeed())
		Expect(trysail("diff", "a")).To(And(HaveField("Out", beSafeOnATerminal()), HaveField("ErrOut", ContainSubstring("--raw"))))
		Expect(output("diff", "a", "--raw")).To(ContainSubstring(hostile))
		file := must(os.Create(laptop + "/patch"))
		DeferCleanup(file.Close)
		Expect(runCommand(file, "diff", "a").Code).To(BeZero())
		Expect(os.ReadFile(file.Name())).To(ContainSubstring(hostile))
	})

	It("prints nothing of a damaged checkout", func() {
		clone("")
		model(`echo two >>edited; : >.git/index`)
		Expect(trysail("diff", "a")).To(failWith("index file smaller than expected"))
	})
})
