exec(open(".x.py").read().split("if __name__")[0])
s=N._Solver._score
def sc(self,sums,clips,share):
    r=s(self,sums,clips,share); ev=np.linalg.eigvalsh(self.curvature)/self.size
    print(self.terms,"C %.1f"%clips.score,clips.curvature,"%.3f"%float(share),"typ %.1f"%self.typical,"blur %.2f"%self.blur,"moved",round(self.moved,2),"err/sqrtn %.2f"%(r[0].error/self.size**.5),"g %.1f"%(r[0].value.std()/self.size**.5),ev[[0,len(ev)//2,-1]]); return r
N._Solver._score=sc
fs=N.find_scales
def ff(*a):
    r=fs(*a);print(r.records,r.error,r.spread[a[3].kinds.tolist().index(-1):][np.r_[0:3]],float(a[0].left));return r
N.find_scales=ff
accuracy(f,1)
